import type { z } from "zod";
import { ALERT_SEVERITIES } from "../../model/alerts/signals";
import { channelIn, parseBucket, parseKmsKey } from "../../model/names";
import { BUCKET } from "../../model/settings";
import { formatDuration } from "../../text/duration";
import { refuse } from "../../text/errors";
import { DEFAULTS } from "../defaults";
import { parseEmail, parseReader } from "../values/member";
import { byName, duration, flag, keys, list, option, orOutput, section, text, word } from "./building-blocks";
import { labels, secretFrom } from "./common";
import { members } from "./members";
import { subscriptionKeys } from "./subscription";
import { topicKeys } from "./topic";

const matching = (pattern: RegExp, fix: string): z.ZodType<string> =>
  text((typed) => (pattern.test(typed) ? typed : refuse(fix)));

const channel = keys({
  type: option(
    word(["email", "slack", "pagerduty", "webhook", "existing"]),
    "`email`, `slack`, `pagerduty`, `webhook` or `existing`. Required.",
  ),
  // Never quoted in an error: people paste a webhook's URL here.
  address: option(orOutput(text(parseEmail, true)), "For `email`."),
  channel: option(orOutput(text()), 'For `slack`, in quotes: `"#payments"`.'),
  secretFrom: secretFrom("Slack's token, PagerDuty's service key or the webhook's URL"),
  id: option(
    orOutput(
      matching(
        /^(projects\/[^/\s]+\/notificationChannels\/)?[\w-]+$/,
        "write projects/PROJECT/notificationChannels/ID",
      ),
      channelIn,
    ),
    "For `existing`: `projects/P/notificationChannels/ID`, or the ID in quotes.",
  ),
  minSeverity: option(word(ALERT_SEVERITIES), "Leaves out alerts that are less severe."),
});

const quarantine = keys({
  location: option(
    matching(/^[a-z][a-z0-9-]+$/i, "write a location such as US, EU or europe-west1"),
    "Required once a queue's source topic sets `regions`. Cannot change later.",
    DEFAULTS.quarantineLocation,
  ),
  retention: option(
    duration(BUCKET.retention.range),
    "How long records cannot be deleted. The policy is not locked.",
    formatDuration(DEFAULTS.quarantineRetention),
  ),
  kmsKey: option(orOutput(text(parseKmsKey)), "A customer-managed key, with the grant for Cloud Storage's agent."),
  bucket: option(orOutput(text(parseBucket)), "Uses this existing bucket instead of making one."),
});

const adopt = keys({
  topics: list(text(), "Physical names, dead-letter topics too."),
  subscriptions: list(text(), "Physical names, drains too."),
  schemas: list(text(), "Physical names."),
});

const subscription = keys(subscriptionKeys);

/** The whole table. It gives the types, the checks of single values, the JSON Schema and the reference page. */
export const tableSchema = keys({
  topics: byName(keys(topicKeys), undefined, true).describe(
    "Topics by name. An empty value is a row with all defaults.",
  ),
  subscriptions: byName(subscription, undefined, true).describe("Subscriptions by name."),
  defaults: section(subscription, "Subscription keys for every row."),
  fileDefaults: section(
    subscription,
    "Subscription keys for the rows of the file in which it stands, above `defaults`.",
  ),
  namePrefix: option(
    matching(/^[a-z][\w.~+%-]*$/i, "start with a letter, and use only letters, digits and - _ . ~ + %"),
    "Goes once before every topic, subscription and schema name that the stack owns.",
  ),
  protect: flag(
    "Makes Pulumi refuse to delete or replace whatever holds messages. A row may override it.",
    DEFAULTS.protect,
  ),
  labels: labels("Labels for every resource."),
  channels: section(byName(section(channel, "One channel.")), "Where alerts go, by name."),
  operators: members(
    parseReader,
    "Members on call. They may pull drains, publish replays, and create and read quarantine records.",
  ),
  viewerRoles: flag(
    "Grants every operator `monitoring.viewer` and `logging.viewer` on the project, for `dlq status` and `dlq logs`.",
    false,
  ),
  quarantine: section(
    quarantine,
    "The bucket that keeps a record of each message taken off a drain. Made when there is a queue.",
    true,
  ),
  dashboard: flag(
    "One Monitoring dashboard: depth, age, dead letters and expired acks by subscription.",
    DEFAULTS.dashboard,
  ),
  adopt: section(adopt, "What exists already, and is imported unchanged by the next `up`."),
});

export type Table = z.output<typeof tableSchema>;
