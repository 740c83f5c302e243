// Values that the sandbox accepts, in place of those that only a real deployment can tell.
import type { Json } from "../../model/fields";
import { subscriptionPath, topicPath } from "../../model/paths";
import { idOf, TYPES } from "../../model/read/declared";
import type { Declared, Resource } from "../../model/topology";
import { isUnknown, RANDOM_SUFFIX, replaceUnknowns, splitAtUnknowns } from "../../model/unknown";

const WORD = "standin";

/** By field. `id` tells one source from another, where that matters. */
const STAND_INS: Record<string, (id: string) => string> = {
  topic: (id) => topicPath(WORD, id),
  deadLetterTopic: (id) => topicPath(WORD, id),
  subscription: (id) => subscriptionPath(WORD, id),
  member: (id) => `serviceAccount:${id}@${WORD}.iam.gserviceaccount.com`,
  serviceAccountEmail: () => `${WORD}@${WORD}.iam.gserviceaccount.com`,
  kmsKeyName: () => `projects/${WORD}/locations/global/keyRings/${WORD}/cryptoKeys/${WORD}`,
  table: () => `${WORD}.${WORD}.${WORD}`,
  pushEndpoint: () => `https://${WORD}.example.com/`,
  email_address: () => `${WORD}@example.com`,
  notificationChannels: (id) => `projects/${WORD}/notificationChannels/${id}`,
  name: (id) => id,
};
const SAME_AS: Record<string, string> = {
  members: "member",
  pubsubTopic: "topic",
  cryptoKeyId: "kmsKeyName",
  defaultKmsKeyName: "kmsKeyName",
  url: "pushEndpoint",
  notificationChannelNames: "notificationChannels",
};
/** Any word will do for these. Any other field that is not known is left out, and so has Google's default. */
const WORDS = /^(project|bucket|datasetId|tableId|audience|channel_name|authToken|serviceKey)$/;

export function standInProject(id: unknown): string {
  return typeof id === "string" && !isUnknown(id) ? id : WORD;
}

/** Whether the path stands in for a topic of which nothing is known. */
export function isStandIn(path: string): boolean {
  return path.startsWith(topicPath(WORD, `${WORD}-`));
}

/** `numbers` has each project's number, by its mark. A declared channel keeps its mark, until it has been created. */
export function withStandIns(declared: readonly Declared[], numbers: ReadonlyMap<string, string>): Declared[] {
  const channels = new Set(declared.filter(({ type }) => type === TYPES.channel).map(idOf));
  const ids = new Map<string, string>();
  const idFor = (mark: string): string => {
    const id = ids.get(mark) ?? `${WORD}-${ids.size + 1}`;
    ids.set(mark, id);
    return id;
  };
  // A name that is not known is in the paths that lead to its resource too, and needs the same stand-in there.
  const names = new Set(declared.map(({ inputs }) => inputs.name));
  const inText = (mark: string): string => {
    if (mark === RANDOM_SUFFIX) return "0a1b2c3d";
    return numbers.get(mark) ?? (names.has(mark) ? idFor(mark) : WORD);
  };
  /** `parent` is the field that holds `field`. */
  const fill = (value: unknown, field: string, parent: string): unknown => {
    if (Array.isArray(value)) return value.map((item) => fill(item, field, parent));
    if (typeof value === "object" && value) return fillAll(value, field);
    if (typeof value !== "string" || !isUnknown(value) || channels.has(value)) return value;

    // Marks inside other text are replaced one by one, unless only a whole stand-in would be a valid URL or member.
    const needsWhole = field.startsWith("pushEndpoint") || /^serviceAccount:⟨[^⟩]*⟩$/.test(value);
    if (splitAtUnknowns(value).length > 1 && !needsWhole) return replaceUnknowns(value, inText);
    const standIn = STAND_INS[SAME_AS[field] ?? field]?.(idFor(value));
    return standIn ?? (WORDS.test(field) || /labels$/i.test(parent) ? WORD : undefined);
  };
  const fillAll = (fields: object, parent: string): Json =>
    Object.fromEntries(Object.entries(fields).map(([field, value]) => [field, fill(value, field, parent)]));
  return declared.map((each) => ({ ...each, inputs: fillAll(each.inputs, "") }));
}

/** A resource whose name is a stand-in goes by what its author calls it. */
export function shownName({ name, declaration }: Resource): string {
  return name.includes(WORD) && declaration ? declaration.name : name;
}
