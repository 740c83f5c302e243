// Values that the sandbox accepts, in place of those that only a real deployment can tell.
import type { Json } from "../../model/fields";
import { subscriptionPath, topicPath } from "../../model/paths";
import { idOf, TYPES } from "../../model/read/declared";
import type { Declared } from "../../model/topology";
import { isUnknown, replaceUnknowns, splitAtUnknowns } from "../../model/unknown";
import { RANDOM_SUFFIX } from "../../table/expand";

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

/** `numbers` has each project's, by its mark. The IDs of declared channels stay, for the deployment to fill in. */
export function withStandIns(declared: readonly Declared[], numbers: ReadonlyMap<string, string>): Declared[] {
  const channels = new Set(declared.filter(({ type }) => type === TYPES.channel).map(idOf));
  const ids = new Map<string, string>();
  const fill = (value: unknown, key: string, parent: string): unknown => {
    if (Array.isArray(value)) return value.map((item) => fill(item, key, parent));
    if (typeof value === "object" && value)
      return Object.fromEntries(Object.entries(value).map(([inner, each]) => [inner, fill(each, inner, key)]));
    if (typeof value !== "string" || !isUnknown(value) || channels.has(value)) return value;
    if (splitAtUnknowns(value).length > 1 && !key.startsWith("pushEndpoint") && !/^serviceAccount:⟨[^⟩]*⟩$/.test(value))
      return replaceUnknowns(value, (mark) => numbers.get(mark) ?? (mark.includes(RANDOM_SUFFIX) ? "0a1b2c3d" : WORD));
    if (!ids.has(value)) ids.set(value, `${WORD}-${ids.size + 1}`);
    const standIn = STAND_INS[SAME_AS[key] ?? key]?.(ids.get(value)!);
    return standIn ?? (WORDS.test(key) || /labels$/i.test(parent) ? WORD : undefined);
  };
  return declared.map((each) => ({ ...each, inputs: fill(each.inputs, "", "") as Json }));
}
