// Terraform plans, written by hand in the shape that `show -json` gives.
import { join } from "node:path";
import { tempFolder } from "./project";

export const AGENT = "serviceAccount:service-7@gcp-sa-pubsub.iam.gserviceaccount.com";
export const topicPath = (name: string) => `projects/demo-shop/topics/${name}`;

/** In place of a value that the plan does not know. */
export const UNKNOWN = "(known after apply)";

/** The values of each resource, by its address without `google_`. */
export type Resources = Record<string, any>;

export const SOUND: Resources = {
  "pubsub_topic.jobs": { name: "jobs" },
  "pubsub_topic.bin": { name: "bin" },
  "pubsub_subscription.work": {
    name: "work",
    topic: "jobs",
    expiration_policy: [{ ttl: "" }],
    retry_policy: [{ minimum_backoff: "10s" }],
    dead_letter_policy: [{ dead_letter_topic: topicPath("bin") }],
  },
  "pubsub_subscription.hold": { name: "hold", topic: "bin", expiration_policy: [{ ttl: "" }] },
  "pubsub_topic_iam_member.forward": { topic: "bin", role: "roles/pubsub.publisher", member: AGENT },
  "pubsub_subscription_iam_member.ack": { subscription: "work", role: "roles/pubsub.subscriber", member: AGENT },
  "monitoring_alert_policy.held": alertOn("subscription/num_undelivered_messages"),
};

export function alertOn(metric: string, threshold: object = {}) {
  const filter = `metric.type="pubsub.googleapis.com/${metric}" resource.type="pubsub_${metric.split("/")[0]}"`;
  return {
    display_name: "held",
    combiner: "OR",
    notification_channels: ["projects/demo-shop/notificationChannels/1"],
    conditions: [{ condition_threshold: [{ filter, comparison: "COMPARISON_GT", duration: "0s", ...threshold }] }],
  };
}

/** `edits` are merged into each resource's values. Null removes the resource. */
export function edited(base: Resources, edits: Resources): Resources {
  const addresses = Object.keys({ ...base, ...edits }).filter((address) => edits[address] !== null);
  return Object.fromEntries(addresses.map((address) => [address, { ...base[address], ...edits[address] }]));
}

function unknownsIn(value: unknown): unknown {
  if (typeof value !== "object" || !value) return value === UNKNOWN;
  if (Array.isArray(value)) return value.map(unknownsIn);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, unknownsIn(each)]));
}

export function terraformPlan(after: Resources, before: Resources = {}) {
  const resource_changes = Object.keys({ ...before, ...after }).map((key) => {
    const [type, name] = `google_${key}`.split(".");
    const [old, now] = [before[key], after[key]].map((values) => values && { project: "demo-shop", ...values });
    const update = JSON.stringify(old) === JSON.stringify(now) ? "no-op" : "update";
    const actions = [old && now ? update : now ? "create" : "delete"];
    const change = { actions, before: old, after: now, after_unknown: unknownsIn(now) };
    return { address: `${type}.${name}`, mode: "managed", type, name, change };
  });
  return { planned_values: {}, resource_changes };
}

export function planFile(plan: object, beside: Record<string, string> = {}) {
  return join(tempFolder({ "plan.json": JSON.stringify(plan), ...beside }), "plan.json");
}
