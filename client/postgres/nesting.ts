import type { Control } from "./statements";

/** Follows the transactions that a handler begins inside its own. Each is a savepoint on the same connection. */
export class Nesting {
  /** The names that a BEGIN was given, outermost first. */
  private readonly begun: string[] = [];
  /** The names of all the savepoints that are open. */
  private readonly open: string[] = [];
  private count = 0;
  /** Two have been open at once, since none was. */
  private hasOverlap = false;
  private wasUndoneInOverlap = false;
  private wasAnyKept = false;
  private misuse: Error | undefined;

  /** The SQL to send for a statement of control, or undefined to send it as it is. It throws for one that is refused. */
  translate(control: Control): string | undefined {
    if (control.verb === "savepoint") return this.opened(control.name);
    if (control.verb === "release") return this.closed(control.name, "kept");
    if (control.verb === "rollbackTo") return this.closed(control.name, "undone");
    if (control.verb === "begin") {
      const name = `reliable_pubsub_${++this.count}`;
      this.begun.push(name);
      this.opened(name);
      // PostgreSQL refuses another isolation level here, which is better than running at a weaker one.
      return `SAVEPOINT ${name}${control.modes && `; SET TRANSACTION ${control.modes}`}`;
    }
    const name = control.verb !== "other" && this.begun.pop();
    if (!name) return this.refuse("A handler cannot end its transaction. Return to commit, or throw to roll back.");
    this.closed(name, control.verb === "commit" ? "kept" : "undone");
    return `${control.verb === "commit" ? "RELEASE" : "ROLLBACK TO"} SAVEPOINT ${name}`;
  }

  /** The attempt then fails, even if the handler catches this. */
  refuse(why: string): never {
    this.misuse ??= new Error(why);
    throw this.misuse;
  }

  /** Throws if what the handler did must not be committed. */
  requireSound(): void {
    if (this.misuse) throw this.misuse;
    if (this.begun.length > 0) throw new Error("The handler ended inside a transaction of its own. Await it.");
    // Statements do not say which branch of the handler sent them, so the rollback may have undone another's writes.
    // Code that never releases a savepoint looks like that whatever it does, and is left to PostgreSQL's own rules.
    if (this.wasUndoneInOverlap && this.wasAnyKept) {
      throw new Error(
        "A nested transaction rolled back while another was open, side by side or around it. Run one at a time.",
      );
    }
  }

  private opened(name: string): undefined {
    this.hasOverlap ||= this.open.length > 0;
    this.open.push(name);
  }

  private closed(name: string, how: "kept" | "undone"): undefined {
    // Branches that race can both name one savepoint, so a release counts even if that is closed already.
    this.wasAnyKept ||= how === "kept";
    const index = this.open.lastIndexOf(name);
    if (index < 0) return;
    this.open.splice(index, 1);
    this.wasUndoneInOverlap ||= how === "undone" && this.hasOverlap;
    this.hasOverlap &&= this.open.length > 0;
  }
}
