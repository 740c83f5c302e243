import { UsageError } from "../../text/errors";

/** The call itself is wrong, such as a name that does not exist. Nothing was changed. */
export class InputError extends UsageError {
  override readonly name = "InputError";
}

/** The message would also reach these subscriptions, which have most likely handled it already. */
export class FanoutError extends Error {
  override readonly name = "FanoutError";

  constructor(
    /** Short names, or full ones in another project. */
    readonly siblings: readonly string[],
    fix: string,
  ) {
    const more = siblings.length > 20 ? ` and ${siblings.length - 20} more` : "";
    super(`This would also reach ${siblings.slice(0, 20).join(", ")}${more}. ${fix}`);
  }
}

/** Another command has the drain's lease. Nothing was changed. */
export class BusyError extends Error {
  override readonly name = "BusyError";
}
