// What can keep a command, or one message, from going on, and what the person is told on the way.

const MOST_NAMED = 20;

/** The message would also reach these subscriptions, which have most likely handled it already. */
export class FanoutError extends Error {
  override readonly name = "FanoutError";

  constructor(
    /** Short names, or full ones in another project. */
    readonly siblings: readonly string[],
    fix: string,
  ) {
    const more = siblings.length > MOST_NAMED ? ` and ${siblings.length - MOST_NAMED} more` : "";
    super(`This would also reach ${siblings.slice(0, MOST_NAMED).join(", ")}${more}. ${fix}`);
  }
}

/** Another command has the drain's lease. Nothing was changed. */
export class BusyError extends Error {
  override readonly name = "BusyError";
}

/** Why a selected message stays where it is, and how it is counted. Only a failure makes the exit code 1. */
export class Obstacle {
  constructor(
    readonly reason: string,
    readonly result: "failed" | "skipped" = "failed",
  ) {}
}

export const STOPPED = new Obstacle("the command stopped before its turn", "skipped");

/** What the person should know about a command's work. Each note is said once. */
export class Notes extends Set<string> {
  constructor(private readonly onWarning?: (text: string) => void) {
    super();
  }

  /** Adds a note that cannot wait until the command ends. */
  warn(text: string): void {
    if (!this.has(text)) this.onWarning?.(text);
    this.add(text);
  }
}
