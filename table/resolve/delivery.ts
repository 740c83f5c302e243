import { LOOPBACK_URL, tableIn } from "../../model/names";
import type { Complete, Delivery } from "../../model/resolved";
import { SUBSCRIPTION } from "../../model/settings";
import { DELIVERY_KEYS } from "../../model/topology";
import { DEFAULTS } from "../defaults";
import type { Path } from "../problems";
import type { SubscriptionRow } from "../schema/subscription";
import { accountEmail } from "../values/member";
import { written, type Scope } from "./scope";

const BIGQUERY_FLAGS = { useTopicSchema: false, useTableSchema: false, writeMetadata: false, dropUnknownFields: false };

/** What the three ways to deliver need to know of their row. */
interface DeliveryScope extends Pick<Scope, "isSandbox" | "project"> {
  readonly ackDeadline: number;
  /** Reports an error at a dotted key of the row. */
  readonly error: (key: string, message: string) => void;
}

type DeliveryKeys<K extends keyof Delivery> = NonNullable<SubscriptionRow[K]>;

/** How a row delivers, if not by pull. */
export function resolveDelivery(
  keys: SubscriptionRow,
  ackDeadline: number,
  at: Path,
  scope: Scope,
): Complete<Delivery> {
  const error = (key: string, message: string): void => scope.report.error([...at, ...key.split(".")], message);
  const [method, second] = DELIVERY_KEYS.filter((each) => keys[each]);
  if (second) error(second, `a row delivers one way, and this one has ${method} too; remove one, or use two rows`);
  if (method && keys.exactlyOnce)
    error("exactlyOnce", `got true, which works only with pull; remove it, or remove ${method}`);

  const around = { project: scope.project, isSandbox: scope.isSandbox, ackDeadline, error };
  return {
    push: keys.push ? resolvePush(keys.push, around) : undefined,
    bigquery: keys.bigquery ? resolveBigQuery(keys.bigquery, around) : undefined,
    cloudStorage: keys.cloudStorage ? resolveCloudStorage(keys.cloudStorage, around) : undefined,
  };
}

function resolvePush(keys: DeliveryKeys<"push">, { project, isSandbox, error }: DeliveryScope): Delivery["push"] {
  const { serviceAccount, unwrap = false, ...push } = written(keys);
  if (!push.endpoint === !push.secretFrom) error("push.endpoint", "write either endpoint or secretFrom");
  if (!isSandbox && LOOPBACK_URL.test(push.endpoint ?? ""))
    error(
      "push.endpoint",
      "write a URL that starts with https://; only a stack that points at the sandbox takes http://",
    );
  if (push.audience && !serviceAccount)
    error("push.serviceAccount", "missing, and an audience needs one for its token");
  return { ...push, unwrap, serviceAccount: serviceAccount && accountEmail(serviceAccount, project) };
}

function resolveBigQuery(keys: DeliveryKeys<"bigquery">, { project, error }: DeliveryScope): Delivery["bigquery"] {
  const { table, serviceAccount, ...flags } = { ...BIGQUERY_FLAGS, ...written(keys) };
  if (flags.useTopicSchema && flags.useTableSchema)
    error("bigquery.useTableSchema", "got true, and so is useTopicSchema; keep one");
  if (!table) {
    error("bigquery.table", "missing, write dataset.table");
    return undefined;
  }
  return {
    ...flags,
    serviceAccount: serviceAccount && accountEmail(serviceAccount, project),
    table: tableIn(table, project),
  };
}

function resolveCloudStorage(
  keys: DeliveryKeys<"cloudStorage">,
  { project, ackDeadline, error }: DeliveryScope,
): Delivery["cloudStorage"] {
  const { bucket, serviceAccount, format = "text", ...files } = written(keys);
  const maxDuration = files.maxDuration ?? Math.min(DEFAULTS.exportFileDuration, ackDeadline);
  const least = Math.max(maxDuration, SUBSCRIPTION.cloudStorage.keys.maxDuration.range.min);
  if (ackDeadline < least)
    error("ackDeadline", `got ${ackDeadline}s, use at least cloudStorage.maxDuration, which is ${least}s`);
  if (!bucket) {
    error("cloudStorage.bucket", "missing, name an existing bucket");
    return undefined;
  }
  return {
    ...files,
    bucket,
    maxDuration,
    format,
    serviceAccount: serviceAccount && accountEmail(serviceAccount, project),
  };
}
