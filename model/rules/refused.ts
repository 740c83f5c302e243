import { refusalOf, refuse } from "../../text/errors";
import { settingsOf } from "../compare/settings";
import { fieldAt, type Range } from "../fields";
import { parseFilter } from "../filter";
import { isLabelValue, LOOPBACK_URL, parseLabelKey, parseName } from "../names";
import { spellField, type Tool } from "../read/tool-plan";
import { checkDefinition, definitionOf } from "../schemas";
import { DELIVERY_KEYS, type Declaration, type Schema, type Subscription, type Topic } from "../topology";
import { isUnknown } from "../unknown";
import { defineRule } from "./support/rule";

const MESSAGE = "Google would refuse it, part of the way through the deployment.";

export default defineRule({
  code: "refused",
  severity: "error",
  meaning: "In a plan: Google would refuse a value, part of the way through the deployment.",

  *project({ topics, subscriptions, schemas, tool }) {
    if (!tool) return;
    const fixes = new Fixes(tool);
    const verdicts = (resource: string, all: Iterable<string>) =>
      [...all].map((fix) => ({ resource, message: MESSAGE, fix: `${fix}.` }));
    for (const topic of topics.values()) if (isSent(topic)) yield* verdicts(topic.path, fixes.forAny(topic));
    for (const each of subscriptions.values())
      if (isSent(each)) yield* verdicts(each.path, fixes.forSubscription(each));
    for (const schema of schemas) if (isSent(schema)) yield* verdicts(schema.path, fixes.forSchema(schema));
  },
});

/** Google has already accepted a resource that the plan leaves as it is. */
function isSent({ declaration }: { readonly declaration?: Declaration }): boolean {
  return declaration?.step !== "keep";
}

/** What to change in each refused value, with its field as the tool spells it. */
class Fixes {
  constructor(private readonly tool: Tool) {}

  *forAny(resource: Topic | Subscription): Iterable<string> {
    yield* this.unlessParsed("name", resource.name, parseName);
    for (const [key, { field, range, as }] of settingsOf(resource)) {
      const value = fieldAt(resource, key);
      if (range && typeof value === "number") yield* this.unlessWithin(field, value, range, as?.isDuration ? "s" : "");
    }
    // The labels as a whole may be a mark.
    for (const [key, value] of Object.entries(isUnknown(resource.labels) ? {} : resource.labels)) {
      yield* this.unlessParsed("labels", key, parseLabelKey);
      yield* this.unlessParsed(`labels.${key}`, value, (text) => {
        if (!isLabelValue(text)) refuse("use at most 63 lowercase letters, digits, _ and -");
      });
    }
  }

  *forSubscription(subscription: Subscription): Iterable<string> {
    const { retry, push, cloudStorage, expiration, retention, ackDeadline, unknown, fields } = subscription;
    yield* this.forAny(subscription);
    yield* this.unlessParsed("filter", subscription.filter, parseFilter);
    yield* this.unlessParsed("pushConfig.pushEndpoint", push?.endpoint, (url) => {
      if (!/^https:\/\//i.test(url) && !LOOPBACK_URL.test(url)) refuse("use https://");
    });

    if (retry && !unknown["retry.minBackoff"] && retry.minBackoff > retry.maxBackoff)
      yield `${this.spell("retryPolicy.minimumBackoff")} is ${retry.minBackoff}s; use 0s to ${retry.maxBackoff}s`;
    if (expiration && !unknown.expiration && !unknown.retention && expiration < retention)
      yield `${this.spell("expirationPolicy.ttl")} is ${expiration}s; use no less than the retention`;
    if (cloudStorage && fields.ackDeadlineSeconds && !unknown.ackDeadline && ackDeadline < cloudStorage.maxDuration) {
      const least = `${this.spell("cloudStorageConfig.maxDuration")}, which is ${cloudStorage.maxDuration}s`;
      yield `${this.spell("ackDeadlineSeconds")} is ${ackDeadline}s; use at least ${least}`;
    }

    const deliveries = DELIVERY_KEYS.filter((key) => subscription[key]).length;
    if (deliveries > 1) yield "it delivers in two ways; keep one";
    if (deliveries > 0 && subscription.exactlyOnce)
      yield `${this.spell("enableExactlyOnceDelivery")} works only with pull; remove it`;
  }

  forSchema(schema: Schema): Iterable<string> {
    return this.unlessParsed("definition", schema.definition, () => checkDefinition(definitionOf(schema)));
  }

  private *unlessWithin(field: string, value: number, { min, max }: Range, unit: string): Iterable<string> {
    const allowed = max === Infinity ? `${min}${unit} or more` : `${min}${unit} to ${max}${unit}`;
    if (value < min || value > max) yield `${this.spell(field)} is ${value}${unit}; use ${allowed}`;
  }

  private *unlessParsed(field: string, value: string | undefined, parse: (text: string) => unknown): Iterable<string> {
    const refusal = value && !isUnknown(value) && refusalOf(() => parse(value));
    if (refusal) yield `${this.spell(field)}: ${refusal.message}`;
  }

  private spell(field: string): string {
    return spellField(this.tool, field);
  }
}
