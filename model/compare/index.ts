// What the step from one topology to another does to messages.
import { groupBy } from "../group-by";
import { risksOf } from "../keys";
import type { Risk, Value } from "../risks";
import { whyIncompatible, type Definition } from "../schemas";
import { byPath, type Flat, type Topology } from "../topology";
import { isUnknown } from "../unknown";
import type { Change, Edit } from "./change";
import { lostKeys } from "./encryption";
import { droppedGrants, revokedGrants } from "./grants";
import { heirsByAddress, isOurs, itemsOf, settingOf, valuesOf, type Item } from "./items";
import { withMoves, withRenames } from "./moves";
import { editsBetween, EXTRA } from "./settings";

export function compare(base: Topology | undefined, head: Topology): Change[] {
  const before = base ? itemsOf(base) : [];
  const after = itemsOf(head);
  const heirs = heirsByAddress(before, after);
  const removal = removalFrom(after, base?.table?.namePrefix !== head.table?.namePrefix);
  const kept = new Set(heirs.values());
  const changes = [
    ...before.flatMap((old) => {
      const heir = heirs.get(old.declaration.address);
      return heir ? compareItems(old, heir) : removal(old);
    }),
    ...after.filter((item) => !kept.has(item) && item.kind !== "stack").map(creation),
  ];
  // A resource that is lost takes its grants with it, which needs no report of its own.
  const lost = new Set(changes.filter(({ level }) => level === "loss").map(({ resource }) => resource));
  const revoked = revokedGrants(base, head).filter(({ resource }) => !lost.has(resource));
  return [
    ...withRenames(withMoves(changes, base, head), base, head),
    ...revoked,
    ...droppedGrants(head),
    ...deletedSchemas(base, head, after),
    ...lostKeys(base, head).filter(({ resource }) => !lost.has(resource)),
  ];
}

/** The part of a change that names `item`. It counts as protected if `item` or any of `affected` is. */
function about(
  item: Item,
  ...affected: Item[]
): Pick<Change, "kind" | "resource" | "row" | "protected" | "field" | "position"> {
  return {
    kind: item.kind,
    resource: item.path,
    row: item.rows[0],
    protected: [item, ...affected].some(({ declaration }) => declaration.protect),
    ...(!isOurs(item) && { field: "", position: affected[0]?.declaration.position }),
  };
}

function creation(item: Item): Change {
  return { ...about(item), level: "other", action: "create", key: item.settings.adopt ? "adopt" : "" };
}

/** Gives the change for an item that `after` no longer has. */
function removalFrom(after: readonly Item[], isPrefixChanged: boolean): (old: Item) => Change {
  const byRow = new Map(after.flatMap((item) => item.rows.map((row) => [`${item.kind} ${row}`, item] as const)));
  // A subscription can outlive its topic's row by naming the topic's path, and then never gets another message.
  const readers = groupBy(after, ({ resource }) => (resource && "topic" in resource ? resource.topic : undefined));
  const paths = new Set(after.map(({ path }) => path).filter(Boolean));

  /** `renamed` is what the old item's row asks for now. An empty key means that the row itself went. */
  const keyThatRemoves = (old: Item, renamed: Item | undefined, rowRemains: boolean): string => {
    if (paths.has(old.path)) return "address";
    if (!isOurs(old)) return "";
    if (!renamed) return rowRemains ? "deadLetter" : "";
    if (isPrefixChanged) return "namePrefix";
    const topicOf = (drain: Item): unknown => valuesOf(drain).fixed["deadLetter.topic"];
    return old.kind === "drain" && topicOf(old) === topicOf(renamed) ? "deadLetter.drain" : "deadLetter.topic";
  };

  return (old) => {
    if (old.kind === "alert policy" || old.declaration.isRetained)
      return { ...about(old), level: "weakened", action: "delete", key: "" };
    const renamed = old.rows.flatMap((row) => byRow.get(`${old.kind} ${row}`) ?? []);
    const remainingRows = old.rows.flatMap((row) => byRow.get(`subscription ${row}`) ?? []);
    const affected = [...renamed, ...remainingRows, ...(readers.get(old.path) ?? [])];
    const key = keyThatRemoves(old, renamed[0], remainingRows.length > 0);
    return { ...about(old, ...affected), level: "loss", action: "delete", key };
  };
}

/** Google lets a schema be deleted while a topic has it, and a new schema of the same name does not take its place. */
function deletedSchemas(base: Topology | undefined, head: Topology, after: readonly Item[]): Change[] {
  const schemas = base?.schemas ?? [];
  const heirs = heirsByAddress(schemas, head.schemas);
  const deleted = byPath(
    schemas.filter(({ path, declaration }) => {
      const heir = heirs.get(declaration.address);
      return !declaration.isRetained && (heir?.path !== path || heir.declaration.step === "replace");
    }),
  );
  return after.flatMap((item): Change[] => {
    const schema = item.resource && "schema" in item.resource && deleted.get(item.resource.schema?.path ?? "");
    if (!schema) return [];
    const cause = "makes every publish fail";
    return [{ ...about(item), level: "loss", action: "update", key: "schema.deleted", before: schema.path, cause }];
  });
}

function compareItems(old: Item, now: Item): Change[] {
  const before = valuesOf(old);
  const after = valuesOf(now);
  const change = (edit: Edit, action: Change["action"], level: Change["level"]): Change => ({
    ...about(old, now),
    ...(isOurs(old) ? edit : asField(old, edit)),
    action,
    level,
  });

  const updates = withoutKeysOfSwitched(editsBetween(before.changeable, after.changeable)).map((edit): Change => {
    const cause = howSchemaBreaks(edit.key, before.changeable, after.changeable);
    if (cause) return { ...change(edit, "update", "loss"), cause };
    if (edit.key.startsWith(EXTRA)) return { ...change(edit, "update", "weakened"), cannotTell: true };
    return { ...change(edit, "update", levelOf(old, edit)), ...effectOf(edit, old) };
  });
  const replacing = replacingEdit(editsBetween(before.fixed, after.fixed), now);
  return replacing ? [change(replacing, "replace", "loss"), ...updates] : updates;
}

/** A plain resource's author writes Google's fields, and unlike a table's, may write a secret in them. */
function asField(item: Item, edit: Edit): Edit & { field: string } {
  const { field = edit.key.replace(EXTRA, ""), isSensitive } = settingOf(item, edit.key) ?? {};
  const hidden = isSensitive && { before: edit.before && "(hidden)", after: edit.after && "(hidden)" };
  return { ...edit, ...hidden, field };
}

/** Which edit of a fixed setting replaces the resource. Undefined if it is not replaced. */
function replacingEdit([first, second]: readonly Edit[], { kind, declaration: { step } }: Item): Edit | undefined {
  if (!step) return first;
  // A tool that has planned the step has the last word, and may replace for a reason of its own.
  if (step !== "replace" || kind === "alert policy") return undefined;
  // A name that Pulumi makes up changes with every replacement, so another edit is the likelier cause.
  if (first?.key === "name" && second) return second;
  return first ?? { key: "" };
}

/** When a whole section is switched off, the removal of its keys says nothing more. */
function withoutKeysOfSwitched(edits: readonly Edit[]): Edit[] {
  const switched = edits.filter(({ before, after }) => before === true || after === true).map(({ key }) => `${key}.`);
  return edits.filter(({ key, after }) => after !== undefined || !switched.some((section) => key.startsWith(section)));
}

const CUTS_OFF =
  "refuses today's publishers and the replay of waiting dead letters, and gives consumers what they cannot decode";

/** Dead letters keep the body that they were published with, so a replay needs old messages to fit the new schema. */
function howSchemaBreaks(key: string, old: Flat, now: Flat): string | undefined {
  if (!old.schema || !now.schema) return undefined;
  if (key === "schema.encoding" || (key === "schema.type" && old[key] && now[key])) return CUTS_OFF;
  if (key !== "schema.definition") return undefined;
  const before = knownDefinition(old);
  const after = knownDefinition(now);
  const why = before && after && before.type === after.type && whyIncompatible(before, after);
  if (!why) return undefined;
  const isRevision = old["schema.name"] === now["schema.name"] && old["schema.path"] === now["schema.path"];
  return `${isRevision ? "Google refuses as a revision" : CUTS_OFF} (${why})`;
}

function knownDefinition({ "schema.type": type, "schema.definition": definition }: Flat): Definition | undefined {
  return definition && !isUnknown(definition) ? { type: String(type), definition: String(definition) } : undefined;
}

const STRANDS =
  "leaves the events that wait behind a blocked key in the store, and the consumer refuses to start while there are any";

/** What an edit does to messages, where its key alone does not say. */
function effectOf({ key, before, after }: Edit, old: Item): Partial<Change> | undefined {
  if (key === "publishers" && hasPublisher(before) && !hasPublisher(after))
    return { level: "weakened", cause: "stops its events, unless a publisher has its role on the whole project" };
  if (key !== "strictOrder" || after !== false) return undefined;
  if (before === true) return { level: "loss", cause: STRANDS };
  // The client is strict by default, and starts on such a row only if it pulls and can dead-letter.
  const { resource } = old;
  const mayHaveSaved = resource && "topic" in resource && resource.deadLetter && !resource.push;
  return mayHaveSaved ? { cause: STRANDS, cannotTell: true } : undefined;
}

/** A row lists its publishers. A plain topic lists all of its members, each as `MEMBER (ROLE)`. */
function hasPublisher(members: Value): boolean {
  return [members ?? []].flat().some((member) => !/ \((pubsub\.)?(viewer|subscriber)\)$/.test(String(member)));
}

function levelOf(item: Item, { key, before, after }: Edit): Change["level"] {
  const setting = settingOf(item, key);
  // A new value that is not known could be the worst one.
  const applies = (risk?: Risk): boolean => risk !== undefined && (isUnknown(after) || risk(before, after));
  if (applies(setting?.loses)) return "loss";
  return [setting?.weakens, ...risksOf(key)].some(applies) ? "weakened" : "other";
}
