import { parseFilter, tidyFilter } from "../../model/filter";
import { parseLabelValue, parseTopicReference, topicIn } from "../../model/names";
import { SUBSCRIPTION } from "../../model/settings";
import { DAY, formatDuration } from "../../text/duration";
import { refuse } from "../../text/errors";
import { DEFAULTS } from "../defaults";
import { parseReader } from "../values/member";
import { alertKeys } from "./alerts";
import {
  duration,
  flag,
  integer,
  keys,
  list,
  option,
  orOutput,
  readDuration,
  scalar,
  seconds,
  section,
  text,
  type Keys,
} from "./building-blocks";
import { httpsUrl, rowKeys } from "./common";
import { deliveryKeys } from "./delivery";
import { members } from "./members";

const filter = text((typed) => {
  const tidy = tidyFilter(typed);
  if (tidy) parseFilter(tidy);
  return tidy || null;
});

const expiration = scalar({ type: "string" }, (value) =>
  /^\s*never\s*$/i.test(String(value))
    ? null
    : readDuration(value, { ...SUBSCRIPTION.expiration.range, max: 3650 * DAY }),
);

const hint = text((typed) =>
  typed.length > 1000
    ? refuse("use at most 1,000 characters, and link the rest as runbookUrl")
    : typed.replace(/\s+/g, " "),
);

const retry = keys({
  minBackoff: option(
    seconds(SUBSCRIPTION.retry.keys.minBackoff.range),
    "The first wait: 0s to 600s.",
    `${DEFAULTS.minBackoff}s`,
  ),
  maxBackoff: option(
    seconds(SUBSCRIPTION.retry.keys.maxBackoff.range),
    "The longest wait: 0s to 600s.",
    `${DEFAULTS.maxBackoff}s`,
  ),
});

export const deadLetterKeys = {
  maxAttempts: option(
    integer(SUBSCRIPTION.deadLetter.keys.maxAttempts.range),
    "Deliveries before a message is dead-lettered: 5 to 100.",
    DEFAULTS.maxAttempts,
  ),
  topic: option(
    text(parseTopicReference),
    "By default `BASE-dlq`, where BASE is the row's name without a final `-sub`. Rows that write the same one share a queue. `projects/P/topics/T` is a queue that is owned elsewhere.",
  ),
  drain: option(
    text(),
    "The subscription that keeps dead letters. By default, the dead-letter topic's name with `-sub`.",
  ),
  retention: option(
    duration(SUBSCRIPTION.retention.range),
    "How long the drain keeps them: 10m to 31d.",
    formatDuration(DEFAULTS.drainRetention),
  ),
  subscribers: members(parseReader, "Members who consume the drain."),
};

export const subscriptionKeys = {
  topic: orOutput(text(parseTopicReference), topicIn).describe(
    "A name in `topics`, or `projects/P/topics/T` for one owned elsewhere. An export may name a dead-letter topic. **Required**, and cannot change later.",
  ),
  ordered: flag(
    "Delivers each ordering key in order. Follows the topic's `ordered`. Cannot change later.",
    DEFAULTS.ordered,
  ),
  filter: option(filter, "Takes only messages whose attributes match. Cannot change later."),
  isolateReplays: flag(
    "Keeps a sibling's replays away from this subscription. Part of the filter, so cannot change later.",
    DEFAULTS.isolateReplays,
  ),
  formerly: list(
    text(),
    "Every earlier name of the row, oldest first, for a [move](../guides/move.md). It stays when the old rows are gone.",
  ),
  strictOrder: flag(
    "The [client](../guides/consume.md#strict-order) holds a key's later events behind its dead letter unless this is `false`. `true` also raises Google's own policy to a backstop of 100 attempts, so write it where the consumer uses the client.",
  ),
  exactlyOnce: flag("Google's exactly-once delivery. Pull only.", false),
  ackDeadline: option(
    seconds(SUBSCRIPTION.ackDeadline.range),
    "10s to 600s. Also the timeout of a push.",
    `${DEFAULTS.ackDeadline}s`,
  ),
  retention: option(
    duration(SUBSCRIPTION.retention.range),
    "How long an unacked message is kept: 10m to 31d.",
    formatDuration(DEFAULTS.retention),
  ),
  retainAcked: flag("Keeps acked messages too, for seek.", false),
  expiration: option(expiration, "Deletes the subscription after this long idle: 1d or more.", "never"),
  retry: section(retry, "Backoff between deliveries. `false` redelivers at once.", true),
  deadLetter: section(
    keys(deadLetterKeys),
    "The dead-letter topic, its drain and the agent's grants. The stack creates them all.",
    true,
  ),
  subscribers: members(
    parseReader,
    "Members who may pull it, publish to its dead-letter topic, and read a binary Avro schema.",
  ),
  operators: members(parseReader, "Members on call for this row, in place of the table's."),
  consumer: option(
    text(parseLabelValue),
    "The service's name in logs. Appears in alerts, and as the label `consumer`.",
  ),
  poisonHint: option(hint, "What a poison message usually means here. Appears in alerts."),
  runbookUrl: option(orOutput(httpsUrl()), "A link that appears in alerts."),
  ...deliveryKeys,
  alerts: section(keys(alertKeys), "The row's alerts.", true),
  ...rowKeys,
};

export type SubscriptionRow = Keys<typeof subscriptionKeys>;
