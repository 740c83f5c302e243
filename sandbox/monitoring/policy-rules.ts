import { z } from "zod";
import { checked, demand, unimplemented } from "../errors";
import type { Json } from "../resources";
import { aggregationSchema, seconds, Selection } from "./selection";

const between = (min: number, max: number): z.ZodType<number> => seconds.pipe(z.number().min(min).max(max));
const bytesAtMost = (max: number): [(text: string) => boolean, string] => [
  (text) => Buffer.byteLength(text) <= max,
  `must be at most ${max} bytes`,
];

const threshold = z.object({
  filter: z.string().max(2048),
  aggregations: z.array(aggregationSchema).default([]),
  comparison: z.enum(["COMPARISON_GT", "COMPARISON_LT"]),
  thresholdValue: z.number().default(0),
  duration: seconds.refine((value) => value % 60 === 0, "must be a whole number of minutes").default(0),
  evaluationMissingData: z
    .string()
    .regex(/^EVALUATION_MISSING_DATA_(INACTIVE|ACTIVE|NO_OP)$/)
    .optional(),
  trigger: z.object({ count: z.number().optional(), percent: z.number().optional() }).optional(),
  denominatorFilter: z.string().optional(),
});

const policySchema = z.object({
  displayName: z.string().min(1).max(512),
  combiner: z.enum(["OR", "AND", "AND_WITH_MATCHING_RESOURCE"]),
  enabled: z.boolean().default(true),
  severity: z.enum(["CRITICAL", "ERROR", "WARNING"]).optional(),
  conditions: z
    .array(z.looseObject({ displayName: z.string().default(""), conditionThreshold: threshold.optional() }))
    .min(1)
    .max(6),
  notificationChannels: z.array(z.string()).max(16).default([]),
  documentation: z
    .object({
      content: z
        .string()
        .max(8192)
        .refine(...bytesAtMost(10_240))
        .optional(),
      mimeType: z.literal("text/markdown").optional(),
      links: z
        .array(z.object({ displayName: z.string().max(63), url: z.string().max(2083) }))
        .max(3)
        .optional(),
    })
    .optional(),
  alertStrategy: z
    .object({
      autoClose: between(1800, 604_800).optional(),
      notificationRateLimit: z.object({}).optional(),
      notificationChannelStrategy: z
        .array(
          z.object({
            notificationChannelNames: z.array(z.string()).default([]),
            renotifyInterval: between(1800, 86_400),
          }),
        )
        .default([]),
    })
    .prefault({}),
});

export type Threshold = z.infer<typeof threshold> & { readonly displayName: string; readonly selection: Selection };

/** An alert policy in the form in which it is evaluated. */
export type Policy = z.infer<typeof policySchema> & { readonly thresholds: Threshold[] };

/** Reads an alert policy, refusing what Google refuses. */
export function readPolicy(json: Json): Policy {
  const policy = checked(policySchema, json);
  const { conditions, alertStrategy, notificationChannels } = policy;
  const isOnLogs = conditions.some((condition) => condition.conditionMatchedLog);
  demand(isOnLogs || !alertStrategy.notificationRateLimit, "Only log-based policies take a notification rate limit.");
  const renotified = alertStrategy.notificationChannelStrategy.flatMap((each) => each.notificationChannelNames);
  demand(
    renotified.every((name) => notificationChannels.includes(name)),
    "A renotified channel is not one of the policy's.",
  );
  if (policy.combiner !== "OR" && conditions.length > 1) throw unimplemented(`the combiner ${policy.combiner}`);

  const thresholds = conditions.flatMap(({ displayName, conditionThreshold: rule }) => {
    if (!rule) return [];
    const needsSeveralSeries = rule.trigger?.percent || (rule.trigger?.count ?? 1) > 1;
    if (rule.aggregations.length > 1 || rule.denominatorFilter || needsSeveralSeries) {
      throw unimplemented("conditions with a ratio, a second aggregation or a trigger of more than one series");
    }
    demand(
      !rule.evaluationMissingData || rule.duration >= 60,
      "evaluation_missing_data needs a duration of 60s or more.",
    );
    const selection = new Selection(rule.filter, rule.aggregations[0]);
    demand(selection.pinned("resource.type"), "A condition's filter must name a resource.type.");
    return [{ ...rule, displayName, selection }];
  });
  return { ...policy, thresholds };
}
