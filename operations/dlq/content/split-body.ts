import { UsageError } from "../../../text/errors";
import { childrenOf, parsePath, rootOf, textOf, type Span } from "./json-text";
import { MAX_PARTS, MAX_PARTS_BYTES } from "../options";

const MAX_LISTED_KEYS = 20;

/** Copies of a JSON body, each with at most `size` items of the array at `field`. All other text is unchanged. */
export function cutArray(data: Buffer, field: string, size: number): Buffer[] {
  const text = textOf(data) ?? "";
  const root = rootOf(text);
  if (!root) throw new UsageError("the body is not JSON; make the parts by hand, and use --parts");
  const array = parsePath(field).reduce((parent, key) => childAt(text, parent, key), root);
  if (text[array.start] !== "[") throw new UsageError(`--field: ${field} is not an array${keysHint(text, array)}`);

  // Each part's items, as one span.
  const runs: { start: number; end: number }[] = [];
  let items = 0;
  for (const { start, end } of childrenOf(text, array)) {
    const run = runs.at(-1);
    if (run && items % size !== 0) run.end = end;
    else runs.push({ start, end });
    items++;
    checkLimits(runs.length, 0, "raise --size");
  }
  const first = runs.at(0);
  const last = runs.at(-1);
  if (!first || !last || first === last)
    throw new UsageError(`${field} has ${items} item(s), so --size ${size} would not cut it`);
  const before = text.slice(0, first.start);
  const after = text.slice(last.end);
  checkLimits(runs.length, data.length + (runs.length - 1) * Buffer.byteLength(before + after), "raise --size");
  return runs.map(({ start, end }) => Buffer.from(before + text.slice(start, end) + after));
}

/** The bodies in a file: the items of a JSON array, or one JSON value, or one on each line. */
export function readParts(text: string): Buffer[] {
  const root = rootOf(text);
  const parts: string[] = [];
  const add = (part: string): void => {
    parts.push(part);
    checkLimits(parts.length, 0, "make fewer");
  };
  if (root) {
    for (const { start, end } of text[root.start] === "[" ? childrenOf(text, root) : [root])
      add(text.slice(start, end));
  } else {
    for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
      if (!line.trim()) continue;
      if (!rootOf(line))
        throw new UsageError(
          `the file is not JSON, nor is its line ${index + 1}; write an array of bodies, or one a line`,
        );
      add(line.trim());
    }
  }
  if (parts.length === 0) throw new UsageError("the file holds no parts; to drop a message, use `dlq quarantine`");
  return parts.map((part) => Buffer.from(part));
}

function checkLimits(parts: number, bytes: number, fix: string): void {
  if (parts > MAX_PARTS || bytes > MAX_PARTS_BYTES)
    throw new UsageError(`a split makes at most ${MAX_PARTS} parts, of ${MAX_PARTS_BYTES / 1e6} MB in all; ${fix}`);
}

function childAt(text: string, parent: Span, key: string): Span {
  let found: Span | undefined;
  for (const child of childrenOf(text, parent)) {
    if (child.key !== key) continue;
    if (found) throw new UsageError(`--field: the body has ${key} twice; make the parts by hand, and use --parts`);
    found = child;
  }
  if (!found) throw new UsageError(`--field: the body has no ${key}${keysHint(text, parent)}`);
  return found;
}

function keysHint(text: string, parent: Span): string {
  const keys: string[] = [];
  for (const { key } of childrenOf(text, parent)) {
    keys.push(key.slice(0, 60));
    if (keys.length === MAX_LISTED_KEYS) break;
  }
  return keys.length > 0 ? `; the keys there are ${keys.join(", ")}` : "";
}
