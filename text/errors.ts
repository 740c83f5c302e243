/** A wrong call, which exits 2. Any other error exits 1. */
export class UsageError extends Error {}

/** Thrown by a value's parser, with the fix. The caller adds the key and the value. */
export class Refusal extends Error {}

export function refuse(fix: string): never {
  throw new Refusal(fix);
}

/** For a caller that reports a refusal and goes on. Any other error is thrown. */
export function refusalOf(parse: () => unknown): Refusal | undefined {
  try {
    parse();
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
