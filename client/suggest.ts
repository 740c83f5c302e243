/** The candidate that `typed` is most likely a slip for. Letter case, `-` and `_` do not count. */
export function nearest(typed: string, candidates: Iterable<string>): string | undefined {
  const wanted = squash(typed);
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.max(1, Math.floor(wanted.length / 4))) + 1;
  for (const candidate of candidates) {
    const other = squash(candidate);
    if (Math.abs(other.length - wanted.length) >= bestDistance) continue;
    const distance = editDistance(wanted, other);
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

export function squash(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, "");
}

/** Edits between two names, where swapping two neighbours is one edit. */
function editDistance(a: string, b: string): number {
  const at = (row: number[], index: number): number => row[index] ?? Infinity;
  let older: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(older, j - 2) + 1 : Infinity;
      const replace = at(previous, j - 1) + Number(a[i - 1] !== b[j - 1]);
      row[j] = Math.min(at(previous, j) + 1, at(row, j - 1) + 1, replace, swap);
    }
    older = previous;
    previous = row;
  }
  return at(previous, b.length);
}
