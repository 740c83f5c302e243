export interface BatchLimits {
  readonly items: number;
  /** An item that is larger than this has a batch to itself. */
  readonly bytes: number;
}

/** Cuts items into batches, in order. It reads `limits` for each item, so they may change on the way. */
export function* batches<T>(
  items: Iterable<T>,
  limits: BatchLimits,
  bytesOf: (item: T) => number,
): Generator<[T, ...T[]]> {
  let batch: [T, ...T[]] | undefined;
  let bytes = 0;
  for (const item of items) {
    const size = bytesOf(item);
    if (batch && batch.length < limits.items && bytes + size <= limits.bytes) {
      batch.push(item);
      bytes += size;
    } else {
      if (batch) yield batch;
      batch = [item];
      bytes = size;
    }
  }
  if (batch) yield batch;
}
