import { refusalOf, refuse } from "../../text/errors";
import { settingsOf } from "../compare/settings";
import { DURATION, EXPIRATION, fieldAt, type Range, type Setting } from "../fields";
import { parseFilter } from "../filter";
import { isLabelValue, LOOPBACK_URL, parseLabelKey, parseName } from "../names";
import { spellField, type Tool } from "../read/tool-plan";
import { checkDefinition, definitionOf } from "../schemas";
import { DELIVERY_KEYS, type Declaration, type Schema, type Subscription, type Topic } from "../topology";
import { isUnknown } from "../unknown";
import { defineRule } from "./support/rule";

const MESSAGE = "Google would refuse it, part of the way through the deployment.";

/** The fields in which Google takes a full path, and no short name. */
const PATHS = ["deadLetterPolicy.deadLetterTopic", "schemaSettings.schema", "kmsKeyName"];

/** Each of these settings is a limit on another. */
const LIMITS = ["retry.maxBackoff", "retention", "cloudStorage.maxDuration"];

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
    for (const [key, setting] of settingsOf(resource)) yield* this.forNumber(resource, key, setting);
    for (const field of PATHS) {
      const value = fieldAt(resource.fields, field);
      if (typeof value === "string" && value && !value.includes("/") && !isUnknown(value))
        yield `${this.spell(field)} is the short name ${value}, and Google needs the full path; use .id in place of .name`;
    }
    // The labels as a whole may be a mark.
    for (const [key, value] of Object.entries(isUnknown(resource.labels) ? {} : resource.labels))
      yield* forLabel(key, value);
  }

  *forSubscription(subscription: Subscription): Iterable<string> {
    yield* this.forAny(subscription);
    yield* this.unlessParsed("filter", subscription.filter, parseFilter);
    yield* this.unlessParsed("pushConfig.pushEndpoint", subscription.push?.endpoint, (url) => {
      if (!/^https:\/\//i.test(url) && !LOOPBACK_URL.test(url)) refuse("use https://");
    });

    const deliveries = DELIVERY_KEYS.filter((key) => subscription[key]).length;
    if (deliveries > 1) yield "it delivers in two ways; keep one";
    if (deliveries > 0 && subscription.exactlyOnce)
      yield `${this.spell("enableExactlyOnceDelivery")} works only with pull; remove it`;
  }

  forSchema(schema: Schema): Iterable<string> {
    return this.unlessParsed("definition", schema.definition, () => checkDefinition(definitionOf(schema)));
  }

  private *forNumber(resource: Topic | Subscription, key: string, { field, range, as }: Setting): Iterable<string> {
    const value = fieldAt(resource, key);
    if (!range || typeof value !== "number" || resource.unknown[key]) return;
    const { min, max } = { ...range, ...("topic" in resource && limitOn(key, resource)) };
    if (value >= min && value <= max) return;

    const show = (number: number): string => (as === DURATION || as === EXPIRATION ? `${number}s` : String(number));
    const name = this.spell(as === EXPIRATION ? `${field}.ttl` : field);
    const is = `${name} is ${show(value)}`;
    // The other setting's fix counts on this one's nearest legal value.
    if (LIMITS.includes(key)) yield `${is}; use ${show(nearestIn(range, value))}, the nearest that Google allows`;
    else if (key === "ackDeadline" && value < min && min > range.min)
      yield `${is}, less than ${this.spell("cloudStorageConfig.maxDuration")}; raise ${name} to ${min} or more, up to ${max}`;
    else yield `${is}; use ${show(min)} ${max === Infinity ? "or more" : `to ${show(max)}`}`;
  }

  private *unlessParsed(field: string, value: string | undefined, parse: (text: string) => unknown): Iterable<string> {
    const refusal = value && !isUnknown(value) && refusalOf(() => parse(value));
    if (refusal) yield `${this.spell(field)}: ${refusal.message}`;
  }

  private spell(field: string): string {
    return spellField(this.tool, field);
  }
}

function nearestIn({ min, max }: Range, value: number): number {
  return Math.min(max, Math.max(min, value));
}

/** How another setting narrows this one's range. */
function limitOn(key: string, subscription: Subscription): Partial<Range> {
  const from = (end: keyof Range, other: string): Partial<Range> => {
    const value = fieldAt(subscription, other);
    const [own, theirs] = [key, other].map((each) => settingsOf(subscription).get(each)?.range);
    if (typeof value !== "number" || !own || !theirs || subscription.unknown[other]) return {};
    return { [end]: nearestIn(own, nearestIn(theirs, value)) };
  };
  if (key === "retry.minBackoff") return from("max", "retry.maxBackoff");
  if (key === "expiration") return from("min", "retention");
  // Google picks a long enough deadline where none is written.
  return key === "ackDeadline" && subscription.fields.ackDeadlineSeconds ? from("min", "cloudStorage.maxDuration") : {};
}

function* forLabel(key: string, value: string): Iterable<string> {
  const legal = (text: string): string =>
    Array.from(text.toLowerCase(), (char) => (isLabelValue(char) ? char : "_"))
      .slice(0, 63)
      .join("");
  const refusal = !isUnknown(key) && refusalOf(() => parseLabelKey(key));
  if (refusal) {
    const better = refusalOf(() => parseLabelKey(legal(key))) ? legal(`x${key}`) : legal(key);
    yield `labels.${key}: ${refusal.message}; call it ${better}`;
  }
  if (!isUnknown(value) && !isLabelValue(value))
    yield `labels.${key}: a label's value has at most 63 lowercase letters, digits, _ and -; use ${legal(value)}`;
}
