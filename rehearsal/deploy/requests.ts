// Calls to the sandbox's REST API, and what becomes of one that it refuses.
import pLimit from "p-limit";
import type { Json } from "../../model/fields";

/** Something of a plan's that the sandbox did not take. */
export interface LeftOut {
  readonly what: string;
  readonly why: string;
}

class Refused extends Error {
  constructor(
    request: string,
    readonly why: string,
  ) {
    super(`the sandbox refused ${request}: ${why}`);
  }
}

export class Requests {
  readonly leftOut: LeftOut[] = [];
  private readonly limit = pLimit(16);

  /** `mayLeaveOut` is for a plan, which holds much that has no part in a rehearsal. */
  constructor(
    private readonly url: string,
    private readonly mayLeaveOut: boolean,
  ) {}

  call<T = { name: string }>(method: string, path: string, body?: unknown): Promise<T> {
    return this.limit(async () => {
      const headers = { "content-type": "application/json" };
      const response = await fetch(`${this.url}/${path}`, { method, headers, body: JSON.stringify(body) });
      const answer = (await response.json()) as T & { error?: { message: string } };
      if (!response.ok) throw new Refused(`${method} /${path}`, answer.error?.message ?? response.statusText);
      return answer;
    });
  }

  /** Undefined if the request was refused, and could be left out. That is then listed, if it has a `what`. */
  async attempt<T>(request: Promise<T>, what?: string): Promise<T | undefined> {
    try {
      return await request;
    } catch (error) {
      if (!this.mayLeaveOut || !(error instanceof Refused)) throw error;
      if (what) this.leftOut.push({ what, why: error.why });
      return undefined;
    }
  }
}

export async function each<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<void> {
  await Promise.all([...items].map(work));
}

/** Without the provider's own arguments. */
export function forGoogle({ deletionPolicy: _policy, tags: _tags, ...fields }: Json): Json {
  return fields;
}
