import { Fence } from "../stores/fence";
import type { AttemptLink } from "../stores/store";
import type { PostgresClient } from "./driver";
import { Nesting } from "./nesting";
import type { Session } from "./session";
import { replaceControl } from "./statements";

type Callback = (error: unknown, result?: unknown) => void;

/** The first argument of `pg`'s `query`, when it is not the text. A cursor or a stream has `submit`. */
interface QueryConfig {
  readonly text?: string;
  readonly name?: string;
  readonly callback?: Callback;
  readonly submit?: unknown;
}

type Query = (config: string | QueryConfig, ...rest: unknown[]) => Promise<unknown>;

const NO_RESULT = { command: "", rowCount: 0, rows: [], fields: [] };

const isOnlyControl = (sql: string): boolean =>
  /^[\s;]*$/.test(replaceControl(sql, ({ verb }) => (["begin", "commit", "rollback"].includes(verb) ? "" : undefined)));

/**
 * Gives a handler its connection, on which it can neither end the store's transaction nor outlast its attempt.
 * A transaction of the handler's own, such as an ORM opens, becomes a savepoint.
 */
export class Guard {
  wasUsed = false;
  private readonly fence: Fence;
  private readonly nesting = new Nesting();
  private isHandling = false;
  private isInLibrary = false;

  constructor(
    private readonly session: Session,
    attempt: AttemptLink | undefined,
  ) {
    this.fence = new Fence(attempt);
  }

  /** The connection, as the handler and its library see it. */
  get client(): PostgresClient {
    const own: Record<PropertyKey, unknown> = {
      query: (config: string | QueryConfig, ...rest: unknown[]) => this.query(config, rest),
      // A library that is given this client in place of a pool releases it after each use.
      release: () => {},
      end: async () => {},
    };
    return new Proxy(this.session.client, {
      get: (real, name) => (Object.hasOwn(own, name) ? own[name] : Reflect.get(real, name)),
    });
  }

  async around<Result>(handler: () => Promise<Result>): Promise<Result> {
    this.wasUsed = true;
    this.isHandling = true;
    const result = await this.fence.around(handler).finally(() => (this.isHandling = false));
    this.nesting.requireSound();
    return result;
  }

  /** Runs an adapter's `transactionOn`, in which the library sends a BEGIN before the handler and an ending after it. */
  async inLibrary<Result>(open: (client: PostgresClient) => Promise<Result>): Promise<Result> {
    this.isInLibrary = true;
    return open(this.client).finally(() => (this.isInLibrary = false));
  }

  /** Takes all of `pg`'s forms: text or a config, a promise or a callback, and a cursor. */
  private query(given: string | QueryConfig, rest: unknown[]): unknown {
    const { client } = this.session;
    const send: Query = (config, ...others) => (client.query as Query)(config, ...others);
    const config = typeof given === "string" ? { text: given } : given;
    if (config.submit) {
      this.fence.requireOpen();
      replaceControl(config.text ?? "", () => this.nesting.refuse("A cursor cannot begin or end a transaction."));
      const cursor = send(config, ...rest);
      // A cursor has no promise. This query is answered once the cursor has ended, and so stands for it.
      void this.fence.query(() => this.session.sendForHandler(() => send("SELECT")));
      return cursor;
    }
    const callback = rest.find((each): each is Callback => typeof each === "function") ?? config.callback;
    const values = rest.find(Array.isArray);
    const start = (): Promise<unknown> => {
      const text = config.text && replaceControl(config.text, (control) => this.nesting.translate(control));
      if (typeof given === "string") return this.session.sendForHandler(() => send(text ?? given, values));
      // A config may have getters, which a copy would lose. A prepared statement's name is bound to its first text.
      const changes = { text, name: text === config.text ? config.name : undefined, callback: undefined };
      const changed = text === config.text && !config.callback ? config : { ...config, ...changes };
      return this.session.sendForHandler(() => send(changed, values));
    };
    // The store has begun the transaction and will end it, so the library's own statements for that are not sent.
    const isLibraryControl = this.isInLibrary && !this.isHandling && isOnlyControl(config.text ?? "");
    const result = isLibraryControl ? Promise.resolve(NO_RESULT) : this.fence.query(start);
    if (!callback) return result;
    result.then((answer) => callback(null, answer), callback);
    return undefined;
  }
}
