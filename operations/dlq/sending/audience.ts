import { FanoutError } from "../errors";
import type { Run } from "../run";
import type { Route } from "./routes";

const FANOUT_FIX = "If each of them can take the messages again, add --allow-fanout.";

/** Whom a command's messages would reach. */
export class Audience {
  private readonly routes = new Set<Route>();
  private readonly siblings = new Set<string>();

  add(route: Route, siblings: readonly string[]): void {
    this.routes.add(route);
    for (const sibling of siblings) this.siblings.add(sibling);
  }

  /** Their names. Throws a `FanoutError` if siblings are among them, and gives each route's warning. */
  approve(run: Run, { allowFanout }: { readonly allowFanout?: boolean }): string[] {
    if (this.siblings.size > 0 && !allowFanout) throw new FanoutError([...this.siblings], FANOUT_FIX);
    for (const { warning } of this.routes) if (warning) run.notes.warn(warning);
    return [...new Set([...[...this.routes].map(({ name }) => name), ...this.siblings])];
  }
}
