import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, statusNameOf, type StatusName } from "./errors";

/** A call that reached the sandbox, over gRPC or REST. */
export interface Call {
  /** Pub/Sub's method (`Publish`, `Acknowledge`), or another API's method ID (`storage.objects.insert`). */
  readonly name: string;
  /** What it addresses, such as `projects/demo/topics/orders` or a bucket's name. */
  readonly resource: string;
  readonly request: unknown;
}

/** The calls that a fault strikes. With no fields, that is the next call. */
export interface CallMatch {
  readonly call?: string;
  /** A full name, or its last segment. */
  readonly resource?: string;
  /** The first matching call to strike, counted from 1 and from now. Default: 1. */
  readonly nth?: number;
  /** How many matching calls to strike; may be `Infinity`. Default: 1. */
  readonly times?: number;
}

export interface Failure {
  /** A name, or its number in gRPC. Default: `UNAVAILABLE`, which Google's clients retry. */
  readonly code?: StatusName | number;
  /** Whether the call takes effect before it fails, as when a reply is lost. Default: false. */
  readonly after?: boolean;
}

export type CallHook = (call: Call) => unknown;

/** Trouble on demand, for tests. Each method but `clear` returns a function that withdraws what it added. */
export interface Faults {
  fail(match: CallMatch, failure?: Failure): () => void;
  /** Holds a call back for `ms` of real time. */
  slow(match: CallMatch, ms: number): () => void;
  /** Makes a unary pull return at most `atMost` messages, whatever the backlog holds. 0 is an empty pull. */
  shortPull(match: Omit<CallMatch, "call">, atMost: number): () => void;
  /** Loses an accepted ack, so that its message comes again. `nth` and `times` count acked messages. */
  duplicate(match?: Omit<CallMatch, "call">): () => void;
  /** Sees every call before it takes effect. The call waits for the hook's promise. */
  onCall(hook: CallHook): () => void;
  clear(): void;
}

function register<T>(set: Set<T>, item: T): () => void {
  set.add(item);
  return () => void set.delete(item);
}

/** The armed faults of one sort, each with how many matching calls it has seen. */
class Rules<Effect> extends Set<{ match: CallMatch; effect: Effect; seen: number }> {
  arm(match: CallMatch, effect: Effect): () => void {
    return register(this, { match, effect, seen: 0 });
  }

  /** Counts the call against every rule, and gives the effect of the first that strikes. */
  strike(resource: string, name?: string): Effect | undefined {
    let effect: Effect | undefined;
    for (const rule of this) {
      const { call = name, resource: wanted = resource, nth = 1, times = 1 } = rule.match;
      const isResource = wanted === resource || resource.endsWith(`/${wanted}`);
      if (call !== name || !isResource) continue;
      rule.seen++;
      if (rule.seen >= nth && rule.seen < nth + times) effect ??= rule.effect;
    }
    return effect;
  }
}

export class FaultInjector implements Faults {
  readonly shortPulls = new Rules<number>();
  readonly lostAcks = new Rules<true>();
  private readonly failures = new Rules<{ status: StatusName; after?: boolean }>();
  private readonly delays = new Rules<number>();
  private readonly hooks = new Set<CallHook>();

  fail(match: CallMatch, { code = "UNAVAILABLE", after }: Failure = {}): () => void {
    return this.failures.arm(match, { status: statusNameOf(code), after });
  }

  slow(match: CallMatch, ms: number): () => void {
    return this.delays.arm(match, ms);
  }

  shortPull(match: CallMatch, atMost: number): () => void {
    return this.shortPulls.arm(match, atMost);
  }

  duplicate(match: CallMatch = {}): () => void {
    return this.lostAcks.arm(match, true);
  }

  onCall(hook: CallHook): () => void {
    return register(this.hooks, hook);
  }

  clear(): void {
    for (const set of [this.shortPulls, this.lostAcks, this.failures, this.delays, this.hooks]) set.clear();
  }

  /** Every call of every API passes through here. */
  async run<T>(call: Call, handle: () => T | Promise<T>): Promise<T> {
    for (const hook of this.hooks) await hook(call);
    const failure = this.failures.strike(call.resource, call.name);
    const delay = this.delays.strike(call.resource, call.name);
    if (delay) await sleep(delay, undefined, { ref: false });
    if (!failure) return handle();
    if (failure.after) await handle();
    throw new ApiError(failure.status, `The sandbox injected a fault into ${call.name}.`);
  }
}
