// Where a message must be published, and with which attributes, to reach one subscription and none of its siblings.
import { protos, type PubSub } from "@google-cloud/pubsub";
import {
  brokenLimit,
  EVENT_ID,
  eventIdOf,
  SKIP,
  traceOf,
  untracedAttributes,
  type Attributes,
  type OutgoingMessage,
} from "../../../client/attributes";
import { publishBatch } from "../../../client/transport/publish";
import { firstTokenOf, successorAmong } from "../../../model/moves";
import { shortName } from "../../../model/paths";
import { readReplayClause } from "../../../model/replay-filter";
import { DELETED_TOPIC, type Subscription } from "../../../model/topology";
import { matches, parseFilter } from "../../../model/filter";
import { tolerate } from "../../google";
import type { LiveProject } from "../../project";
import type { Letter } from "../letter";
import { findSubscription, type Queue } from "../queue";

/** Whether a subscription would get a message. Undefined if its filter cannot be read. */
type Gate = (attributes: Attributes) => boolean | undefined;

export interface Addressed {
  readonly message: OutgoingMessage;
  /** The other subscriptions that would get it. */
  readonly siblings: readonly string[];
}

/** What is sent in a dead letter's place. One that was only to unblock its key stays so. */
export function outgoing({ data, orderingKey, attributes }: Letter): OutgoingMessage {
  const own = untracedAttributes(attributes);
  if (SKIP in attributes) own[SKIP] = attributes[SKIP]!;
  return { data, orderingKey, attributes: own };
}

function gateOf(subscription: Subscription | undefined): Gate {
  if (!subscription) return () => undefined;
  if (subscription.detached) return () => false;
  if (!subscription.filter) return () => true;
  try {
    const filter = parseFilter(subscription.filter);
    return (attributes) => matches(filter, attributes);
  } catch {
    return () => undefined;
  }
}

/** The way to one subscription. */
export class Route {
  readonly name: string;
  private readonly gate: Gate;

  private constructor(
    readonly subscription: Subscription,
    private readonly steering: Attributes,
    private readonly siblings: readonly { name: string; gate: Gate }[],
    /** Whether every sibling has the replay clause, so that no message sent this way can reach one. */
    readonly isIsolated: boolean,
    private readonly endpoint: PubSub,
    /** What the person should know before anything is sent this way. */
    readonly warning: string | undefined,
  ) {
    this.name = subscription.name;
    this.gate = gateOf(subscription);
  }

  /** A string says why there is none. */
  static async to(subscription: Subscription, live: LiveProject): Promise<Route | string> {
    const { path: name, topic, filter = "" } = subscription;
    if (subscription.detached || topic === DELETED_TOPIC) return `${shortName(name)} no longer has a topic`;
    const attached = await live.subscriptionsOf(topic).catch(tolerate(403));
    const others = (attached ?? []).filter((other) => other !== name);
    const found = await Promise.all(others.map((other) => live.subscription(other).catch(tolerate(403))));

    const steering: Record<string, string> = {};
    // Siblings with the clause can be kept out even where the target has none.
    const clauses = found.flatMap((sibling) => readReplayClause(sibling?.filter ?? "") ?? []);
    const own = readReplayClause(filter);
    const token = own?.token ?? firstTokenOf(subscription);
    for (const { key } of own ? [own, ...clauses] : clauses) steering[key] = token;

    const local = `projects/${live.connection.project}/subscriptions/`;
    // The two subscriptions of a move are meant to get the same messages.
    const siblings = others
      .map((other, index) => ({ name: other.replace(local, ""), gate: gateOf(found[index]) }))
      .filter((_, index) => !found[index] || firstTokenOf(found[index]) !== firstTokenOf(subscription));
    if (!attached)
      siblings.push({
        name: `any other subscription of ${topic} (listing them needs roles/pubsub.viewer)`,
        gate: gateOf(undefined),
      });
    const isIsolated =
      Boolean(attached) && clauses.length === others.length && clauses.every((clause) => clause.token !== token);
    const transforms = (await live.topic(topic).catch(tolerate(403, 404)))?.transforms;
    const warning = transforms?.some(({ disabled }) => !disabled)
      ? `${shortName(topic)} has a transform. It ran when each message was first published, and will run again on what is sent now.`
      : undefined;
    return new Route(subscription, steering, siblings, isIsolated, await live.endpointFor(topic, "publish"), warning);
  }

  /** One request, with one ordering key. It gives the new messages' IDs. */
  publish(request: OutgoingMessage[] | Uint8Array): Promise<string[]> {
    return publishBatch(this.endpoint, this.subscription.topic, request);
  }

  /** Does most of the work of `publish` ahead of it. */
  encode(messages: OutgoingMessage[]): Uint8Array {
    return protos.google.pubsub.v1.PublishRequest.encode({ topic: this.subscription.topic, messages }).finish();
  }

  /** Like {@link address}, for what takes a dead letter's place. It keeps its identity and its trace, as far as they fit. */
  addressFor(letter: Letter, message = outgoing(letter)): Addressed | string {
    const identity = { [EVENT_ID]: message.attributes[EVENT_ID] || eventIdOf(letter) };
    const trace = traceOf(letter.attributes);
    const traced = Object.keys(trace).length > 0 ? [{ ...identity, ...trace }] : [];
    return this.address(message, [...traced, identity]);
  }

  /**
   * Adds the steering attribute and the first of `extras` that fits, or as many of the two as fit and are needed. A
   * string says why the message cannot be sent.
   */
  address(
    { data, orderingKey, attributes: own }: OutgoingMessage,
    extras: readonly Attributes[] = [],
  ): Addressed | string {
    let problem: string | undefined;
    for (const added of [...extras.map((each) => ({ ...each, ...this.steering })), this.steering, ...extras, {}]) {
      const message = { data, orderingKey, attributes: { ...own, ...added } };
      // Pub/Sub would confirm the publish and then drop the message.
      const fault = this.gate(message.attributes)
        ? brokenLimit(message)
        : `the filter of ${this.name} would drop it, or cannot be read`;
      const siblings = this.siblings.filter(({ gate }) => gate(message.attributes) !== false).map(({ name }) => name);
      const isSteered = Object.keys(this.steering).every((key) => key in added);
      if (!fault && (isSteered || siblings.length === 0)) return { message, siblings };
      problem ??= fault;
    }
    return problem!;
  }
}

/** Finds each dead letter's way back. */
export class Router {
  private readonly destinations = new Map<string | undefined, Promise<Subscription | string>>();
  private readonly routes = new Map<string, Promise<Route | string>>();

  private constructor(
    private readonly queue: Queue,
    private readonly fallback: Subscription | undefined,
  ) {}

  /** `to` takes the dead letters whose own source is not known to use this queue. */
  static async open(queue: Queue, to?: string): Promise<Router> {
    const fallback = to === undefined ? undefined : await findSubscription(queue.live, to);
    return new Router(queue, fallback);
  }

  /** The subscription that a dead letter goes to. Its order is kept among all that go there. A string says why there is none. */
  destinationOf({ source }: Pick<Letter, "source">): Promise<Subscription | string> {
    if (!this.destinations.has(source)) this.destinations.set(source, this.choose(source));
    return this.destinations.get(source)!;
  }

  /** A string says why there is none. */
  async routeOf(letter: Pick<Letter, "source">): Promise<Route | string> {
    const target = await this.destinationOf(letter);
    if (typeof target === "string") return target;
    if (!this.routes.has(target.path)) this.routes.set(target.path, Route.to(target, this.queue.live));
    return this.routes.get(target.path)!;
  }

  /** The one place that decides where the dead letters of a source go. */
  private async choose(name: string | undefined): Promise<Subscription | string> {
    const { fallback } = this;
    const { live, drain, named, sources } = this.queue;
    const source = name
      ? (successorAmong(sources)(name) ?? (await live.subscription(name).catch(tolerate(400, 403))))
      : undefined;
    // Whoever may publish to the dead-letter topic can write any source, so the attribute alone is not trusted.
    const own = source?.path === named?.path || source?.deadLetter?.topic === drain.topic ? source : undefined;
    if (own && fallback && own.path !== fallback.path)
      return `it belongs to ${own.name}, and --to ${fallback.name} takes only those whose source is unknown or gone; leave --to out`;
    const fault = source ? "does not dead-letter to this queue" : "does not exist, or cannot be read";
    const why = name ? `its source, ${shortName(name)}, ${fault}` : "it has no source attributes";
    return own ?? fallback ?? `${why}; name a subscription with --to`;
  }
}
