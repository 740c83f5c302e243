// What Google would refuse of topics and subscriptions that did not come from a table, by the table's own limits.
import { parseFilter } from "../model/filter";
import { isLabelValue, LOOPBACK_URL, parseLabelKey, parseName } from "../model/names";
import { fault, type Finding } from "../model/rules/finding";
import { checkDefinition } from "../model/schemas";
import type { Declaration, Subscription, Topic, Topology } from "../model/topology";
import { isUnknown } from "../model/unknown";
import { DAY, MINUTE } from "../text/duration";
import { refuse } from "../text/errors";
import { LIMITS } from "./defaults";

type Refused = string | false | undefined;

/** `spell` gives a field as the resource's author writes it. */
export function refusalsIn({ topics, subscriptions, schemas }: Topology, spell: (field: string) => string): Finding[] {
  const outside = (
    field: string,
    value: number | undefined,
    { min, max }: { min: number; max: number },
    unit = "s",
  ): Refused =>
    value !== undefined &&
    (value < min || value > max) &&
    `${spell(field)} is ${value}${unit}; use ${min}${unit} to ${max}${unit}`;
  const refusedBy = (field: string, value: string | undefined, parse: (text: string) => unknown): Refused => {
    try {
      if (value && !isUnknown(value)) parse(value);
      return undefined;
    } catch (error) {
      return `${spell(field)}: ${(error as Error).message}`;
    }
  };
  const common = ({ name, labels, retention }: Topic | Subscription): Refused[] => [
    refusedBy("name", name, parseName),
    outside("messageRetentionDuration", retention, LIMITS.retention),
    ...Object.entries(typeof labels === "object" ? labels : {}).flatMap(([key, value]) => [
      refusedBy("labels", key, parseLabelKey),
      refusedBy(
        `labels.${key}`,
        value,
        (text) => isLabelValue(text) || refuse("use at most 63 lowercase letters, digits, _ and -"),
      ),
    ]),
  ];
  const ofSubscription = (each: Subscription): Refused[] => {
    const { retry, deadLetter, push, bigquery, cloudStorage, expiration, unknown, fields } = each;
    const ways = [push, bigquery, cloudStorage].filter(Boolean).length;
    const isKnown = (...keys: string[]): boolean => !keys.some((key) => unknown[key]);
    return [
      outside("ackDeadlineSeconds", each.ackDeadline, LIMITS.ackDeadline),
      outside("retryPolicy.maximumBackoff", retry?.maxBackoff, LIMITS.backoff),
      isKnown("retry.minBackoff") &&
        outside("retryPolicy.minimumBackoff", retry?.minBackoff, { min: 0, max: retry?.maxBackoff ?? 0 }),
      outside("deadLetterPolicy.maxDeliveryAttempts", deadLetter?.maxAttempts, LIMITS.attempts, ""),
      isKnown("expiration", "retention") &&
        expiration !== undefined &&
        expiration < Math.max(DAY, each.retention) &&
        `${spell("expirationPolicy.ttl")} is ${expiration}s; use a day or more, and no less than the retention`,
      refusedBy("filter", each.filter, parseFilter),
      refusedBy(
        "pushConfig.pushEndpoint",
        push?.endpoint,
        (url) => /^https:\/\//i.test(url) || LOOPBACK_URL.test(url) || refuse("use https://"),
      ),
      ways > 1 && "it delivers in two ways; keep one",
      ways > 0 && each.exactlyOnce && `${spell("enableExactlyOnceDelivery")} works only with pull; remove it`,
      outside("cloudStorageConfig.maxDuration", cloudStorage?.maxDuration, {
        min: MINUTE,
        max: fields.ackDeadlineSeconds && isKnown("ackDeadline") ? Math.min(600, each.ackDeadline) : 600,
      }),
    ];
  };
  // Google has accepted what a plan leaves as it is.
  const isSent = ({ declaration }: { declaration?: Declaration }): boolean => declaration?.step !== "keep";
  const all = [
    ...topics.filter(isSent).map((topic) => [topic.path, common(topic)] as const),
    ...subscriptions.filter(isSent).map((each) => [each.path, [...common(each), ...ofSubscription(each)]] as const),
    ...schemas.filter(isSent).map(({ path, type, definition }) => {
      const check = (): unknown => checkDefinition({ type: type === "AVRO" ? "avro" : "protobuf", definition });
      return [path, [refusedBy("definition", definition, check)]] as const;
    }),
  ];
  return all.flatMap(([path, reasons]) =>
    reasons
      .filter((reason) => typeof reason === "string")
      .map((reason) =>
        fault("refused", path, "Google would refuse it, part of the way through the deployment.", `${reason}.`),
      ),
  );
}
