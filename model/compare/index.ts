// What the step from one topology to another does to messages.
import { groupBy } from "../group-by";
import { emptied, gains, gone, higher, isSet, loses, lower, type Risk, type Value } from "../risks";
import { incompatibility, type Definition } from "../schemas";
import { byPath, isServiceAgent, type Flat, type Position, type Topology } from "../topology";
import { isUnknown } from "../unknown";
import { droppedGrants, revokedGrants, type Revocation } from "./grants";
import { areSame, heirsByAddress, isOurs, itemsOf, settingOf, valuesOf, type Item, type Kind } from "./items";
import { withMoves, type Move } from "./moves";
import { editsBetween, EXTRA, type Edit } from "./settings";

export interface Change extends Edit {
  readonly level: "loss" | "weakened" | "other";
  readonly action: "create" | "update" | "replace" | "delete";
  readonly kind: Kind;
  /** The full name in Google Cloud, where it is known before the `up`. */
  readonly resource: string;
  /** The row, such as `subscriptions.jobs-sub`. `key` is the key in it or above it that causes the change. */
  readonly row: string;
  /** For a plain resource, Google's name for `key`, or empty if it has none. */
  readonly field?: string;
  /** Why an update cuts someone off, where the key alone does not say. */
  readonly cause?: string;
  /** The field is not in the table of settings, so what its change does is not known. */
  readonly cannotTell?: true;
  readonly move?: Move;
  /** For a grant. `before` is its member, and `after` the resource that revokes it. */
  readonly how?: Revocation;
  readonly position?: Position;
  /** On either side of the change: the engine lets a replacement through when `protect` changes with it. */
  readonly protected: boolean;
}

export function compare(base: Topology | undefined, head: Topology): Change[] {
  const [before, after] = [base ? itemsOf(base) : [], itemsOf(head)];
  const heirs = heirsByAddress(before, after);
  const byRow = new Map(after.flatMap((item) => item.rows.map((row) => [`${item.kind} ${row}`, item] as const)));
  // A subscription can outlive its topic's row by naming the topic's path, and then never gets another message.
  const readers = groupBy(after, ({ resource }) => (resource && "topic" in resource ? resource.topic : undefined));
  const paths = new Set(after.map(({ path }) => path).filter(Boolean));
  const prefixChanged = base?.table?.namePrefix !== head.table?.namePrefix;

  const changes = before.flatMap((old): Change[] => {
    const now = heirs.get(old.declaration.address);
    if (now) return compareItems(old, now);
    if (old.kind === "alert policy" || old.declaration.isRetained)
      return [{ ...about(old), level: "weakened", action: "delete", key: "" }];
    const successors = old.rows.flatMap((row) => byRow.get(`${old.kind} ${row}`) ?? []);
    const rows = old.rows.flatMap((row) => byRow.get(`subscription ${row}`) ?? []);
    const key = paths.has(old.path) ? "address" : causeOfRemoval(old, successors[0], rows.length > 0, prefixChanged);
    const affected = [...successors, ...rows, ...(readers.get(old.path) ?? [])];
    return [{ ...about(old, ...affected), level: "loss", action: "delete", key }];
  });
  const kept = new Set(heirs.values());
  for (const item of after) {
    if (!kept.has(item) && item.kind !== "stack")
      changes.push({ ...about(item), level: "other", action: "create", key: item.settings.adopt ? "adopt" : "" });
  }
  const lost = new Set(changes.filter(({ level }) => level === "loss").map(({ resource }) => resource));
  const revoked = revokedGrants(base, head).filter(({ resource }) => !lost.has(resource));
  return [...withMoves(changes, base, head), ...revoked, ...droppedGrants(head), ...deletedSchemas(base, head, after)];
}

/** Google lets a schema go while a topic has it, and a new one of the same name does not take its place. */
function deletedSchemas(base: Topology | undefined, head: Topology, after: readonly Item[]): Change[] {
  const heirs = heirsByAddress(base?.schemas ?? [], head.schemas);
  const deleted = byPath(
    (base?.schemas ?? []).filter(({ path, declaration }) => {
      const heir = heirs.get(declaration!.address);
      return !declaration!.isRetained && (heir?.path !== path || heir.declaration!.step === "replace");
    }),
  );
  return after.flatMap((item): Change[] => {
    const schema = item.resource && "schema" in item.resource && deleted.get(item.resource.schema?.path ?? "");
    if (!schema) return [];
    const cause = "makes every publish fail";
    return [{ ...about(item), level: "loss", action: "update", key: "schema.deleted", before: schema.path, cause }];
  });
}

function about(
  item: Item,
  ...others: Item[]
): Pick<Change, "kind" | "resource" | "row" | "protected" | "field" | "position"> {
  return {
    kind: item.kind,
    resource: item.path,
    row: item.rows[0]!,
    protected: [item, ...others].some(({ declaration }) => declaration.protect),
    ...(!isOurs(item) && { field: "", position: others[0]?.declaration.position }),
  };
}

/** `heir` is what the same row asks for now, under another name. An empty key means that the row itself went. */
function causeOfRemoval(old: Item, heir: Item | undefined, rowRemains: boolean, prefixChanged: boolean): string {
  if (!heir || !isOurs(old)) return rowRemains && isOurs(old) ? "deadLetter" : "";
  if (prefixChanged) return "namePrefix";
  return old.kind === "drain" && valuesOf(old).fixed["deadLetter.topic"] === valuesOf(heir).fixed["deadLetter.topic"]
    ? "deadLetter.drain"
    : "deadLetter.topic";
}

function compareItems(old: Item, now: Item): Change[] {
  const { step } = now.declaration;
  if (step !== "replace" && areSame(old, now)) return [];
  const [before, after] = [valuesOf(old), valuesOf(now)];
  const change = (edit: Edit, action: Change["action"], level: Change["level"]): Change => {
    const { field = edit.key.replace(EXTRA, ""), isSensitive } = settingOf(old, edit.key) ?? {};
    // A table cannot hold a secret in these, but a plain resource can.
    const hidden = isSensitive &&
      !isOurs(old) && { before: edit.before && "(hidden)", after: edit.after && "(hidden)" };
    return Object.assign(about(old, now), edit, { ...hidden, ...(!isOurs(old) && { field }), action, level });
  };
  // Where a tool has planned the step, it has the last word: it may replace for a reason of its own.
  const causes = editsBetween(before.fixed, after.fixed);
  // A name that Pulumi makes up changes with every replacement, so another edit is the likelier cause.
  const edited = (step && causes[0]?.key === "name" && causes[1]) || causes[0];
  const cause = step ? step === "replace" && now.kind !== "alert policy" && (edited ?? { key: "" }) : edited;
  const edits = editsBetween(before.changeable, after.changeable);
  // When a whole section comes or goes, its keys say nothing more.
  const switched = edits.filter(({ before, after }) => before === true || after === true).map(({ key }) => `${key}.`);
  const updates = edits
    .filter(({ key, after }) => after !== undefined || !switched.some((section) => key.startsWith(section)))
    .map((edit): Change => {
      const cause = schemaFault(edit.key, before.changeable, after.changeable);
      if (cause) return { ...change(edit, "update", "loss"), cause };
      return edit.key.startsWith(EXTRA)
        ? { ...change(edit, "update", "weakened"), cannotTell: true }
        : change(edit, "update", levelOf(old, edit));
    });
  return cause ? [change(cause, "replace", "loss"), ...updates] : updates;
}

/** Dead letters keep the body that they were published with, so a replay needs the old schema to go on fitting. */
function schemaFault(key: string, old: Flat, now: Flat): string | undefined {
  const [before, after] = [old, now].map((flat) => ({
    type: flat["schema.type"],
    definition: flat["schema.definition"],
  }));
  if (!old.schema || !now.schema) return undefined;
  const cutsOff =
    "refuses today's publishers and the replay of waiting dead letters, and gives consumers what they cannot decode";
  if (key === "schema.encoding" || (key === "schema.type" && before!.type && after!.type)) return cutsOff;
  const isComparable =
    before!.type === after!.type && [before, after].every((each) => each!.definition && !isUnknown(each!.definition));
  const why = key === "schema.definition" && isComparable && incompatibility(before as Definition, after as Definition);
  if (!why) return undefined;
  const isRevision = old["schema.name"] === now["schema.name"] && old["schema.path"] === now["schema.path"];
  return `${isRevision ? "Google refuses as a revision" : cutsOff} (${why})`;
}

const agentsIn = (grants: Value): string[] =>
  [grants]
    .flat()
    .map(String)
    .filter((each) => isServiceAgent(each.split(" (")[0]!));
const rank = (severity: Value): number => ["warning", "error", "critical"].indexOf(String(severity));

/** For the keys that Google has no field for: what counts as guarding messages less. */
const WEAKER: readonly [RegExp, Risk][] = [
  [/^(protect|enabled|quarantine\.bucket|(alerts|channels)\.[^.]+)$/, gone],
  [/^strictOrder$/, (before, after) => before === true || after === false],
  [/(publishers|subscribers|operators)$/, gains],
  [/(subscribers|operators)$/, emptied],
  [/^(publishers|subscribers)$/, (before, after) => loses(agentsIn(before), agentsIn(after))],
  [/^alerts\..*\.before$/, lower],
  [/^alerts\..*\.(above|olderThan|perMinute|for)$/, higher],
  [/^(alerts\..*\.channels|notificationChannels)$/, loses],
  [/^alerts\..*\.severity$/, (before, after) => rank(after) < rank(before)],
  [/^(push\.secretFrom|viewerRoles)$/, isSet],
];

function levelOf(item: Item, { key, before, after }: Edit): Change["level"] {
  const setting = settingOf(item, key);
  // A new value that is not known could be the worst one.
  const applies = (risk?: Risk): boolean => Boolean(risk && (isUnknown(after) || risk(before, after)));
  if (applies(setting?.loses)) return "loss";
  const isWeaker = applies(setting?.weakens) || WEAKER.some(([keys, risk]) => keys.test(key) && applies(risk));
  return isWeaker ? "weakened" : "other";
}
