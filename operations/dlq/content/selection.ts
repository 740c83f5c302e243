import type { Attributes } from "../../../client/attributes";
import { wasCalled } from "../../../model/moves";
import { errorOf, type Letter } from "../letter";
import type { Queue } from "../queue";
import { causeOf } from "./causes";
import { parsePath, textOf, valueAt } from "./json-text";

/** A dead letter must meet every condition that is given. With none, all are selected. */
export interface Selection {
  /** Any of these message IDs, as `peek` shows them. */
  readonly ids?: readonly string[];
  /** Any of these causes, by its name or by the word before its hyphen. */
  readonly causes?: readonly string[];
  /** Any of these texts in the reason, in any letter case. */
  readonly errors?: readonly string[];
  /** Any of these ordering keys. */
  readonly keys?: readonly string[];
  readonly attributes?: Attributes;
  /** By its path, the value of a field of a JSON body: a string as it reads, and any other value as it is written. */
  readonly fields?: Readonly<Record<string, string>>;
  /** First published at or after this time. */
  readonly since?: Date;
  /** First published before this time. */
  readonly until?: Date;
  /** At most this many, the oldest first. */
  readonly limit?: number;
}

/** Tests a letter against every condition but `limit`, and against the queue's named source. */
export function selector({ named, isShared }: Queue, selection: Selection = {}): (letter: Letter) => boolean {
  const { since, until, causes } = selection;
  const errors = selection.errors?.map((text) => text.toLowerCase());
  const ids = selection.ids && new Set(selection.ids);
  const keys = selection.keys && new Set(selection.keys);
  const attributes = Object.entries(selection.attributes ?? {});
  const fields = Object.entries(selection.fields ?? {}).map(([path, value]) => ({ path: parsePath(path), value }));
  // A letter that names no source belongs to the named one only if no other shares the queue.
  const isFromNamed = ({ source }: Letter): boolean => !named || (source ? wasCalled(named, source) : !isShared);
  return (letter) =>
    isFromNamed(letter) &&
    (!ids || ids.has(letter.id)) &&
    (!keys || keys.has(letter.orderingKey ?? "")) &&
    attributes.every(([name, value]) => letter.attributes[name] === value) &&
    (!since || letter.originalTime >= since.getTime()) &&
    (!until || letter.originalTime < until.getTime()) &&
    (!errors || errors.some((text) => errorOf(letter)?.toLowerCase().includes(text))) &&
    (!causes || namesOf(letter).some((name) => causes.includes(name))) &&
    fields.every(({ path, value }) => valueAt(textOf(letter.data) ?? "", path) === value);
}

/** The two names by which `causes` can select a message. */
export function namesOf(letter: Letter): string[] {
  const { name } = causeOf(letter);
  return [name, name.slice(0, name.indexOf("-"))];
}
