/** A wrong call, which exits 2. Any other error exits 1. */
export class UsageError extends Error {}
