import { setImmediate as nextTurn } from "node:timers/promises";
import type { AttemptLink } from "./store";

/** Keeps a handler's use of its transaction within its attempt. Each store's `transaction` calls through one. */
export class Fence {
  private readonly running = new Set<Promise<unknown>>();
  private isClosed = false;

  constructor(private readonly attempt: AttemptLink | undefined) {}

  /** Runs the handler. It has finished only when the queries that it did not await have too, and it fails if they do. */
  async around<Result>(handler: () => Promise<Result>): Promise<Result> {
    try {
      const result = await handler();
      // A turn lets a query builder send what it was last asked for, and a finished query start the next.
      for (await nextTurn(); this.running.size > 0; await nextTurn()) {
        const queries = Promise.all(this.running);
        await (this.attempt ? Promise.race([queries, this.attempt.abandoned]) : queries);
      }
      return result;
    } finally {
      this.isClosed = true;
    }
  }

  /** Throws once the attempt is over. The connection may by then serve another event, or no transaction at all. */
  requireOpen(): void {
    if (!this.isClosed) return;
    this.attempt?.onLateUse();
    throw new Error("The transaction has ended with its attempt. Await all that uses it before the handler ends.");
  }

  /** Starts a query, unless the attempt is over. */
  query<Result>(start: () => Promise<Result>): Promise<Result> {
    const query = (async () => {
      this.requireOpen();
      return start();
    })();
    this.running.add(query);
    // This also marks a rejection as handled, so that a query that nobody awaits cannot end the process.
    const forget = (): void => void this.running.delete(query);
    query.then(forget, forget);
    return query;
  }
}
