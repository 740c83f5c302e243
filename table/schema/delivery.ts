import { parseBigQueryTable, parseBucket, tableId, tableIn } from "../../model/names";
import { SUBSCRIPTION } from "../../model/settings";
import { formatDuration } from "../../text/duration";
import { refuse } from "../../text/errors";
import { DEFAULTS } from "../defaults";
import { accountEmail, parseAccount } from "../values/member";
import { parseSize } from "../values/size";
import { duration, flag, integer, keys, option, orOutput, scalar, section, text, word } from "./building-blocks";
import { httpsUrl, secretFrom } from "./common";

const push = keys({
  endpoint: option(
    orOutput(httpsUrl({ orLoopback: true })),
    "The HTTPS URL. For the sandbox, it may be `http://` on loopback.",
  ),
  secretFrom: secretFrom("the URL, instead of `endpoint`"),
  serviceAccount: option(
    orOutput(text(parseAccount), accountEmail),
    "Signs each request with an OIDC token of this account.",
  ),
  audience: option(orOutput(text()), "The token's audience. By default, the URL."),
  unwrap: flag("Sends the bare body, with the attributes as headers.", false),
});

const writer = option(
  orOutput(text(parseAccount), accountEmail),
  "The account that writes, and gets the grants. By default, Pub/Sub's service agent.",
);

const bigquery = keys({
  table: option(
    orOutput(text(parseBigQueryTable), (table, project) => tableId(tableIn(table, project))),
    "`dataset.table`, `PROJECT.dataset.table` or `PROJECT:dataset.table`. Required.",
  ),
  useTopicSchema: flag("Takes the columns from the topic's schema.", false),
  useTableSchema: flag("Takes the columns from the table's schema.", false),
  writeMetadata: flag("Also writes the message's ID, publish time and attributes.", false),
  dropUnknownFields: flag("Drops fields that the table lacks, instead of failing the message.", false),
  serviceAccount: writer,
});

const FILES = SUBSCRIPTION.cloudStorage.keys;

const fileSize = scalar({ type: ["string", "integer"] }, (value) => {
  const bytes = parseSize(String(value));
  const { min, max } = FILES.maxBytes.range;
  return bytes >= min && bytes <= max ? bytes : refuse("use 1KB to 10GiB");
});

const datePattern = text((pattern) => {
  const fix = "use each of YYYY, MM, DD, hh, mm and ss once, with - _ : / or Z between them";
  let rest = pattern;
  for (const part of [/YYYY|YY/, /MM/, /DD/, /hh/, /mm/, /ss/]) {
    if (!part.test(rest)) refuse(fix);
    rest = rest.replace(part, "");
  }
  return /^[-_:/Z]*$/.test(rest) ? pattern : refuse(fix);
});

const cloudStorage = keys({
  bucket: option(orOutput(text(parseBucket)), "An existing bucket. Required."),
  prefix: option(orOutput(text()), "The start of each object's name."),
  suffix: option(
    orOutput(text((suffix) => (suffix.endsWith("/") ? refuse("a suffix cannot end in /") : suffix))),
    "The end of each object's name.",
  ),
  maxDuration: option(
    duration(FILES.maxDuration.range),
    "How long a file stays open: 1m to 10m, and by default at most the ack deadline.",
    formatDuration(DEFAULTS.exportFileDuration),
  ),
  maxBytes: option(fileSize, "The size at which a new file starts: 1KB to 10GiB."),
  maxMessages: option(
    integer({ ...FILES.maxMessages.range, max: 1_000_000_000 }),
    "The number of messages at which a new file starts: 1,000 or more.",
  ),
  format: option(
    word(["text", "avro"]),
    "`text` has only the bodies. `avro` also has the attributes, key, ID and publish time.",
    "text",
  ),
  datePattern: option(datePattern, "The date in each object's name, such as `YYYY/MM/DD/hh_mm_ssZ`."),
  serviceAccount: writer,
});

/** The ways to deliver other than pull. A row takes one at most. */
export const deliveryKeys = {
  push: section(push, "Delivers by HTTPS."),
  bigquery: section(bigquery, "Writes to a BigQuery table, with the agent's grants on it."),
  cloudStorage: section(cloudStorage, "Writes to a bucket, with the agent's grants on it."),
};
