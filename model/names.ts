// The names that Google accepts. A parser gives a name in its one spelling, or throws a `Refusal` with the fix.
import { refuse } from "../text/errors";
import { topicPath } from "./paths";
import { isUnknown } from "./unknown";

const PROJECT = "(?:[a-z0-9.-]+:)?[a-z][a-z0-9-]{4,28}[a-z0-9]";

export const LOOPBACK_URL = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\])[:/]/i;

/** The name of a topic, a subscription or a schema. */
export function parseName(name: string): string {
  if (/[^\w.~+%-]/.test(name)) refuse("use only letters, digits and - _ . ~ + %");
  if (!/^[a-z]/i.test(name)) refuse("start it with a letter");
  if (/^goog/i.test(name)) refuse('Google reserves names that start with "goog"; choose another');
  if (name.length < 3 || name.length > 255) refuse(`it has ${name.length} characters, use 3 to 255`);
  return name;
}

export function parseProjectId(id: string): string {
  if (/^\d+$/.test(id)) refuse("that is a project number; use the project's ID, such as example-prod");
  if (!new RegExp(`^${PROJECT}$`).test(id))
    refuse("a project ID has 6 to 30 lowercase letters, digits and hyphens, and starts with a letter");
  return id;
}

/** A row's name in `topics`, or the full path of a topic owned elsewhere. */
export function parseTopicReference(text: string): string {
  if (!text.includes("/")) return text;
  const [, project = "", name = ""] =
    /^projects\/([^/]+)\/topics\/([^/]+)$/.exec(text) ??
    refuse("write a name in topics, or projects/PROJECT/topics/NAME");
  return topicPath(parseProjectId(project), parseName(name));
}

export function parseKmsKey(text: string): string {
  return /^projects\/[a-z0-9.:-]+\/locations\/[a-z0-9-]+\/keyRings\/[\w-]{1,63}\/cryptoKeys\/[\w-]{1,63}$/.test(text)
    ? text
    : refuse("write projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY, without a version");
}

export function parseRegion(text: string): string {
  const region = text.toLowerCase();
  return /^[a-z]+-[a-z]+\d+$/.test(region) ? region : refuse("write a region such as europe-west1");
}

export function parseBucket(text: string): string {
  const name = text.replace(/^gs:\/\//, "").replace(/\/$/, "");
  const legal =
    /^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$/.test(name) && name.split(".").every((part) => /^.{1,63}$/.test(part));
  if (!legal)
    refuse("a bucket's name has 3 to 63 lowercase letters, digits and - _ . with a letter or digit at each end");
  if (/^goog|google|^\d+(\.\d+){3}$/.test(name))
    refuse('a bucket cannot start with "goog", hold "google" or be an IP address');
  return name;
}

export interface BigQueryTable {
  readonly project?: string;
  readonly dataset: string;
  readonly table: string;
}

export function parseBigQueryTable(text: string): BigQueryTable {
  const [, project, dataset = "", table = ""] =
    new RegExp(`^(?:(${PROJECT})[.:])?(\\w+)\\.([\\p{L}\\p{M}\\p{N}_ -]+)$`, "u").exec(text) ??
    refuse("write dataset.table, PROJECT.dataset.table or PROJECT:dataset.table, with the project's ID");
  return { project, dataset, table };
}

/** `PROJECT.dataset.table`, or the mark of a table that is not known yet. */
export function tableId({ project, dataset, table }: Required<BigQueryTable>): string {
  return isUnknown(table) ? table : `${project}.${dataset}.${table}`;
}

/** Fills in the project. Text is a mark, which then stands in every part. */
export function tableIn(table: BigQueryTable | string, project: string): Required<BigQueryTable> {
  if (typeof table === "string") return { project: table, dataset: table, table };
  return { ...table, project: table.project ?? project };
}

export function topicIn(topic: string, project: string): string {
  return topic.includes("/") || isUnknown(topic) ? topic : topicPath(project, topic);
}

export function channelIn(id: string, project: string): string {
  return id.includes("/") || isUnknown(id) ? id : `projects/${project}/notificationChannels/${id}`;
}

const LABEL = /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u;
const LABEL_RULE = "at most 63 lowercase letters, digits, _ and -";

export function isLabelValue(text: string): boolean {
  return LABEL.test(text);
}

export function parseLabelValue(text: string): string {
  if (!text) refuse("the provider drops an empty label, which would show as a change for ever; give it a value");
  return isLabelValue(text) ? text : refuse(`it becomes a label, so use ${LABEL_RULE}`);
}

export function parseLabelKey(text: string): string {
  return isLabelValue(text) && /^\p{L}/u.test(text)
    ? text
    : refuse(`a label's key starts with a letter and has ${LABEL_RULE}`);
}
