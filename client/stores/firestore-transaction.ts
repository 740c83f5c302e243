import { asError, STATUS, statusOf, TRANSIENT } from "../errors";
import { within } from "../pause";
import { Fence } from "./fence";
import { BusyError, InterruptedError, PATIENCE_MS, storeOutage, type AttemptLink } from "./store";

// These describe the little that we use of @google-cloud/firestore, so that a service without it still compiles.

/** A `Firestore` instance. The handler gets its own `Transaction` type. */
export interface FirestoreDatabase<Transaction> {
  doc(path: string): unknown;
  collection(path: string): unknown;
  runTransaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result>;
}

export interface Snapshot<Fields> {
  readonly id: string;
  readonly ref: Document<Fields>;
  readonly updateTime?: { readonly seconds: number; readonly nanoseconds: number };
  data(): Fields | undefined;
}

export interface Document<Fields = unknown> {
  get(): Promise<Snapshot<Fields>>;
  delete(): Promise<unknown>;
}

export interface Query<Fields> {
  where(field: string, operator: "==" | "in" | ">=" | "<=", value: unknown): Query<Fields>;
  orderBy(field: string): Query<Fields>;
  startAfter(last: Snapshot<Fields>): Query<Fields>;
  limit(count: number): Query<Fields>;
  get(): Promise<{ docs: Snapshot<Fields>[] }>;
}

/** A transaction, as the store itself uses it. */
export interface Access {
  get<Fields>(document: Document<Fields>): Promise<Snapshot<Fields>>;
  get<Fields>(query: Query<Fields>): Promise<{ docs: Snapshot<Fields>[] }>;
  set(document: Document, data: object): unknown;
  delete(document: Document): unknown;
}

/** Firestore allows no read after a write, so the store reads first and writes last, with the handler between. */
export interface Stages<Transaction, Read, Result> {
  read(access: Access): Promise<Read>;
  decide(read: Read, transaction: Transaction): Promise<Result>;
  write(access: Access, result: Result, read: Read): unknown;
}

/** Firestore ends a transaction that is idle for this long. */
const IDLE_LIMIT_MS = 60_000;
const PAGE = 500;
const READS = new Set<PropertyKey>(["get", "getAll", "execute"]);
const ENDINGS = new Set<PropertyKey>(["commit", "rollback"]);

/** Carries a handler's error past the SDK, which runs the callback again for any error with one of its own codes. */
class HandlerFailure extends Error {}

/** The SDK waits minutes for a server that is silent. */
export async function answerOf<Result>(read: Promise<Result>, patienceMs = PATIENCE_MS): Promise<Result> {
  const answer = await within(
    patienceMs,
    read.then((result) => ({ result })),
  );
  if (answer) return answer.result;
  throw new Error("the server has gone silent");
}

/** All of a query's documents, a page at a time. */
export async function* pagesOf<Fields>(query: Query<Fields>): AsyncGenerator<Snapshot<Fields>[]> {
  const firstPage = query.limit(PAGE);
  for (let page = firstPage; ;) {
    const { docs } = await answerOf(page.get());
    const last = docs.at(-1);
    if (!last) return;
    yield docs;
    page = firstPage.startAfter(last);
  }
}

export async function transact<Transaction extends object, Read, Result>(
  firestore: FirestoreDatabase<Transaction>,
  attempt: AttemptLink | undefined,
  stages: Stages<Transaction, Read, Result>,
): Promise<Result> {
  let hasRead = false;
  let handlerMs = 0;
  // On contention, the SDK calls this again with the same transaction object. Each call has a fence of its own.
  const run = async (transaction: Transaction): Promise<Result> => {
    if (handlerMs >= IDLE_LIMIT_MS)
      throw new Error("Firestore ended the transaction, because the handler was too slow");
    const access = transaction as Access;
    hasRead = false;
    const read = await answerOf(stages.read(access));
    hasRead = true;
    const start = performance.now();
    const result = await fenced(transaction, attempt, (guarded) => stages.decide(read, guarded));
    handlerMs = performance.now() - start;
    stages.write(access, result, read);
    return result;
  };

  try {
    return await firestore.runTransaction(run);
  } catch (error) {
    if (error instanceof HandlerFailure) throw error.cause;
    const status = statusOf(error);
    if (status === STATUS.aborted) {
      throw hasRead && attempt
        ? new InterruptedError("conflict", error)
        : new BusyError("It is locked", { cause: error });
    }
    // Any other refusal at the commit comes from what the handler wrote.
    throw !hasRead || TRANSIENT.includes(status ?? NaN) ? storeOutage("Firestore", error) : error;
  }
}

/** Runs a handler on a transaction that it cannot end, and cannot use after its own end. */
async function fenced<Transaction extends object, Result>(
  transaction: Transaction,
  attempt: AttemptLink | undefined,
  handler: (guarded: Transaction) => Promise<Result>,
): Promise<Result> {
  const fence = new Fence(attempt);
  let conflict: unknown;
  const noteConflict = (error: unknown): never => {
    if (statusOf(error) === STATUS.aborted && !/expired/.test(asError(error).message)) conflict = error;
    throw error;
  };
  const guarded = new Proxy(transaction, {
    get(real, name) {
      const member: unknown = Reflect.get(real, name);
      if (typeof member !== "function" || name === "constructor") return member;
      return (...args: unknown[]): unknown => {
        if (ENDINGS.has(name)) throw new Error("A handler cannot end its transaction. Return, or throw.");
        if (READS.has(name)) return fence.query(() => Promise.resolve(member.apply(real, args)).catch(noteConflict));
        fence.requireOpen();
        const result: unknown = member.apply(real, args);
        return result === real ? guarded : result;
      };
    },
  });
  try {
    return await fence.around(() => handler(guarded));
  } catch (error) {
    throw new HandlerFailure("The handler failed", {
      cause: conflict ? new InterruptedError("conflict", conflict) : error,
    });
  }
}
