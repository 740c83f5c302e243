import { z } from "zod";
import { ALERT_DEFAULTS, ALERT_SEVERITIES, type AlertKey } from "../../model/alerts/signals";
import { SUBSCRIPTION } from "../../model/settings";
import { DAY, formatDuration, MINUTE } from "../../text/duration";
import { DEFAULTS, LIMITS } from "../defaults";
import { duration, integer, keys, list, option, section, text, word, type Keys } from "./building-blocks";

const everyAlert = {
  for: option(
    duration({ min: 0, max: LIMITS.alertFor, wholeMinutes: true }),
    "How long the condition must hold, in whole minutes: at most 23h25m.",
    formatDuration(DEFAULTS.alertFor),
  ),
  channels: list(text(), "Names in `channels`. Follows `alerts.channels`."),
  severity: option(word(ALERT_SEVERITIES), "`critical`, `error` or `warning`."),
  renotify: option(duration({ min: 30 * MINUTE, max: DAY }), "Notifies again while the incident is open: 30m to 1d."),
};

function alert<S extends Record<string, z.ZodType>>(
  key: AlertKey,
  description: string,
  thresholds: S,
): z.ZodType<Keys<S & typeof everyAlert> | null> {
  const { on, severity } = ALERT_DEFAULTS[key];
  return section(keys({ ...thresholds, ...everyAlert }), `${description} Severity \`${severity}\`.`, on);
}

const age = duration({ min: 1, max: SUBSCRIPTION.retention.range.max });
const count = integer({ min: 0, max: 1_000_000_000 });
const before = option(
  age,
  "How long before retention ends. By default at most half the retention.",
  formatDuration(DEFAULTS.beforeExpiry),
);

export const alertKeys = {
  channels: list(text(), "Names in `channels`, for all the row's alerts. By default, every channel."),
  deadLetters: alert("deadLetters", "The drain holds messages.", {
    above: option(
      count,
      "The depth to exceed. Above 0, any dead letter older than an hour fires too.",
      DEFAULTS.deadLettersAbove,
    ),
  }),
  oldestUnacked: alert("oldestUnacked", "The consumer is stopped, stuck or too slow.", {
    olderThan: option(
      age,
      "The age of the oldest unacked message. By default at least twice the ack deadline.",
      formatDuration(DEFAULTS.oldestUnacked),
    ),
  }),
  backlogExpiry: alert("backlogExpiry", "A message is about to be deleted, not dead-lettered.", { before }),
  forwardingFailures: alert("forwardingFailures", "Google tried to dead-letter a message and could not.", {}),
  deadLetterExpiry: alert("deadLetterExpiry", "A dead letter is about to be deleted.", { before }),
  expiredAcks: alert(
    "expiredAcks",
    "Ack deadlines run out, which is how duplicates start. On push, requests time out.",
    {
      perMinute: option(count, "The rate to exceed.", DEFAULTS.expiredAcksPerMinute),
    },
  ),
} satisfies Record<AlertKey | "channels", z.ZodType>;

export type AlertRows = Keys<typeof alertKeys>;
