import { hostname, userInfo } from "node:os";

/** Undefined for a user with no name, as in some containers. */
export function whoAmI(): string | undefined {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return undefined;
  }
}
