import { LOOPBACK_URL, tableIn } from "../../model/names";
import type { Delivery } from "../../model/resolved";
import { DELIVERY_KEYS } from "../../model/topology";
import { DEFAULTS } from "../defaults";
import type { Path } from "../problems";
import type { SubscriptionRow } from "../schema/subscription";
import { accountEmail } from "../values/member";
import { written, type Scope } from "./scope";

const BIGQUERY_FLAGS = { useTopicSchema: false, useTableSchema: false, writeMetadata: false, dropUnknownFields: false };

/** How a row delivers, if not by pull. */
export function resolveDelivery(
  keys: SubscriptionRow,
  ackDeadline: number,
  at: Path,
  { project, report, isSandbox }: Scope,
): Delivery {
  const error = (key: string, message: string): void => report.error([...at, ...key.split(".")], message);
  const [method, second] = DELIVERY_KEYS.filter((each) => keys[each]);
  if (second) error(second, `a row delivers one way, and this one has ${method} too; remove one, or use two rows`);
  if (method && keys.exactlyOnce)
    error("exactlyOnce", `got true, which works only with pull; remove it, or remove ${method}`);

  const email = (account?: string): string | undefined => account && accountEmail(account, project);
  const delivery: { -readonly [K in keyof Delivery]: Delivery[K] } = {};
  if (keys.push) {
    const { serviceAccount, unwrap = false, ...push } = written(keys.push);
    if (!push.endpoint === !push.secretFrom) error("push.endpoint", "write either endpoint or secretFrom");
    if (!isSandbox && LOOPBACK_URL.test(push.endpoint ?? ""))
      error(
        "push.endpoint",
        "write a URL that starts with https://; only a stack that points at the sandbox takes http://",
      );
    if (push.audience && !serviceAccount)
      error("push.serviceAccount", "missing, and an audience needs one for its token");
    delivery.push = { ...push, unwrap, serviceAccount: email(serviceAccount) };
  }
  if (keys.bigquery) {
    const { table, serviceAccount, ...flags } = { ...BIGQUERY_FLAGS, ...written(keys.bigquery) };
    if (flags.useTopicSchema && flags.useTableSchema)
      error("bigquery.useTableSchema", "got true, and so is useTopicSchema; keep one");
    if (table) delivery.bigquery = { ...flags, serviceAccount: email(serviceAccount), table: tableIn(table, project) };
    else error("bigquery.table", "missing, write dataset.table");
  }
  if (keys.cloudStorage) {
    const {
      bucket,
      maxDuration = Math.min(DEFAULTS.exportFileDuration, ackDeadline),
      format = "text",
      ...files
    } = written(keys.cloudStorage);
    if (ackDeadline < Math.max(maxDuration, 60)) {
      error(
        "ackDeadline",
        `got ${ackDeadline}s, use at least cloudStorage.maxDuration, which is ${Math.max(maxDuration, 60)}s`,
      );
    }
    if (bucket)
      delivery.cloudStorage = { ...files, bucket, maxDuration, format, serviceAccount: email(files.serviceAccount) };
    else error("cloudStorage.bucket", "missing, name an existing bucket");
  }
  return delivery;
}
