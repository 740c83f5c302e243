// Where a message must be published, and with which attributes, to reach one subscription and none of its siblings.
import type { PubSub } from "@google-cloud/pubsub";
import {
  brokenLimit,
  DEAD_LETTER,
  EVENT_ID,
  eventIdOf,
  SKIP,
  traceOf,
  untracedAttributes,
  type Attributes,
  type OutgoingMessage,
} from "../../../client/attributes";
import { pause } from "../../../client/pause";
import { KeyPacer } from "../../../client/transport/key-pacer";
import { publishBatch } from "../../../client/transport/publish";
import { firstTokenOf, successorAmong } from "../../../model/moves";
import { shortName } from "../../../model/paths";
import { readReplayClause } from "../../../model/replay-filter";
import { DELETED_TOPIC, type Subscription } from "../../../model/topology";
import { matches, parseFilter } from "../../../model/filter";
import { tolerate } from "../../google";
import type { LiveProject } from "../../project";
import type { Letter } from "../letter";
import { FanoutError, Obstacle } from "../problems";
import { findSubscription, type Queue } from "../queue";
import type { DrainLease } from "../storage/lease";

/** Whether a subscription would get a message. Undefined if its filter cannot be read. */
type Gate = (attributes: Attributes) => boolean | undefined;

/** A message that is ready to be published. */
export interface Addressed {
  readonly route: Route;
  readonly message: OutgoingMessage;
  /** The other subscriptions that would get it. */
  readonly siblings: readonly string[];
}

/** What is sent in a dead letter's place. A letter that was only to unblock its key keeps that mark. */
export function outgoing({ data, orderingKey, attributes }: Letter): OutgoingMessage {
  const own = untracedAttributes(attributes);
  const skip = attributes[SKIP];
  if (skip !== undefined) own[SKIP] = skip;
  return { data, orderingKey, attributes: own };
}

const isAnyOn = (transforms: Subscription["transforms"]): boolean =>
  transforms?.some(({ disabled }) => !disabled) ?? false;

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
  private readonly pacer = new KeyPacer();

  private constructor(
    readonly subscription: Subscription,
    private readonly steering: Attributes,
    private readonly siblings: readonly { name: string; gate: Gate }[],
    /** Whether every sibling has the replay clause, so that no message sent this way can reach one. */
    readonly isIsolated: boolean,
    private readonly endpoint: PubSub,
    private readonly topicTransforms: boolean,
  ) {
    this.name = subscription.name;
    this.gate = gateOf(subscription);
  }

  static async to(subscription: Subscription, live: LiveProject): Promise<Route | Obstacle> {
    const { path, topic, filter = "" } = subscription;
    if (subscription.detached || topic === DELETED_TOPIC)
      return new Obstacle(`${shortName(path)} no longer has a topic`);
    const attached = await live.subscriptionsOf(topic).catch(tolerate(403));
    const otherPaths = (attached ?? []).filter((other) => other !== path);
    const others = await Promise.all(
      otherPaths.map(async (other) => ({ path: other, found: await live.subscription(other).catch(tolerate(403)) })),
    );

    // Siblings with the replay clause can be kept out even where the target has none.
    const clauses = others.flatMap(({ found }) => readReplayClause(found?.filter ?? "") ?? []);
    const own = readReplayClause(filter);
    const token = own?.token ?? firstTokenOf(subscription);
    const steering = Object.fromEntries((own ? [own, ...clauses] : clauses).map(({ key }) => [key, token]));

    const local = `projects/${live.connection.project}/subscriptions/`;
    // The two subscriptions of a move are meant to get the same messages.
    const siblings = others
      .filter(({ found }) => !found || firstTokenOf(found) !== firstTokenOf(subscription))
      .map((other) => ({ name: other.path.replace(local, ""), gate: gateOf(other.found) }));
    if (!attached)
      siblings.push({
        name: `any other subscription of ${topic} (listing them needs roles/pubsub.viewer)`,
        gate: gateOf(undefined),
      });
    const isIsolated =
      Boolean(attached) && clauses.length === others.length && clauses.every((clause) => clause.token !== token);
    const transforms = (await live.topic(topic).catch(tolerate(403, 404)))?.transforms;
    return new Route(
      subscription,
      steering,
      siblings,
      isIsolated,
      await live.endpointFor(topic, "publish"),
      isAnyOn(transforms),
    );
  }

  /**
   * The one way in which a command publishes: a request with one ordering key, which no attempt sends after the lease.
   * It throws unless Pub/Sub has confirmed every message.
   */
  async publish(
    messages: OutgoingMessage[],
    { lease, signal }: { lease: DrainLease; signal?: AbortSignal },
  ): Promise<void> {
    const delayMs = this.pacer.delayMs(this.subscription.topic, messages);
    if (delayMs > 0) await pause(delayMs, signal ?? new AbortController().signal);
    await publishBatch(this.endpoint, this.subscription.topic, messages, lease.permit);
  }

  /** Google forwards a message as it was published. Our client publishes what it got, after the subscription's transform. */
  retransformOf({ attributes }: Letter, { allowRetransform }: { allowRetransform?: boolean }): Obstacle | undefined {
    const { topic, transforms } = this.subscription;
    const bySubscription = DEAD_LETTER.messageId in attributes && isAnyOn(transforms);
    if (allowRetransform || !(this.topicTransforms || bySubscription)) return undefined;
    return new Obstacle(
      `the transform of ${this.topicTransforms ? shortName(topic) : this.name} has changed it once, and would change it again; ` +
        "if a second run does no harm, or your --transform undoes the first, add --allow-retransform",
    );
  }

  /** Addresses what takes a dead letter's place. The message keeps the letter's identity and trace, and gets `marks`, as far as they fit. */
  addressFor(letter: Letter, message = outgoing(letter), marks: Attributes = {}): Addressed | Obstacle {
    const identity = { [EVENT_ID]: message.attributes[EVENT_ID] || eventIdOf(letter) };
    const marked = { ...identity, ...marks };
    return this.address(message, [{ ...marked, ...traceOf(letter.attributes) }, marked, identity]);
  }

  /**
   * Adds the steering attribute, and the first of `extras` that fits beside it. Where space is short it drops the
   * extras, and then the steering, if no sibling would get the message without that.
   */
  address(
    { data, orderingKey, attributes: own }: OutgoingMessage,
    extras: readonly Attributes[] = [],
  ): Addressed | Obstacle {
    const faults: string[] = [];
    const steered = [...extras.map((extra) => ({ ...extra, ...this.steering })), this.steering];
    for (const added of [...steered, ...extras, {}]) {
      const message = { data, orderingKey, attributes: { ...own, ...added } };
      // Pub/Sub would confirm the publish of a message that the filter drops.
      const fault = this.gate(message.attributes)
        ? brokenLimit(message)
        : `the filter of ${this.name} would drop it, or cannot be read`;
      const siblings = this.siblings.filter(({ gate }) => gate(message.attributes) !== false).map(({ name }) => name);
      if (fault) faults.push(fault);
      else if (steered.includes(added) || siblings.length === 0) return { route: this, message, siblings };
    }
    return new Obstacle(String(faults[0]));
  }
}

/** Finds each dead letter's way back. */
export class Router {
  private readonly targets = new Map<string | undefined, Promise<Subscription | Obstacle>>();
  private readonly routes = new Map<string, Promise<Route | Obstacle>>();

  private constructor(
    private readonly queue: Queue,
    private readonly fallback: Subscription | undefined,
  ) {}

  /** `to` takes the dead letters whose own source is not known to use this queue. */
  static async open(queue: Queue, to?: string): Promise<Router> {
    const fallback = to === undefined ? undefined : await findSubscription(queue.live, to);
    return new Router(queue, fallback);
  }

  /** The path of the subscription that a letter goes to. For a letter that can go nowhere, its source stands in. */
  readonly destinationOf = async (letter: Letter): Promise<string> => {
    const target = await this.targetOf(letter);
    return target instanceof Obstacle ? String(letter.source) : target.path;
  };

  async routeOf(letter: Letter): Promise<Route | Obstacle> {
    const target = await this.targetOf(letter);
    if (target instanceof Obstacle) return target;
    const route = this.routes.get(target.path) ?? Route.to(target, this.queue.live);
    this.routes.set(target.path, route);
    return route;
  }

  private targetOf({ source }: Letter): Promise<Subscription | Obstacle> {
    const target = this.targets.get(source) ?? this.choose(source);
    this.targets.set(source, target);
    return target;
  }

  /** The one place that decides where the dead letters of a source go. */
  private async choose(path: string | undefined): Promise<Subscription | Obstacle> {
    const { fallback } = this;
    const { live, drain, named, sources } = this.queue;
    const source = path
      ? (successorAmong(sources)(path) ?? (await live.subscription(path).catch(tolerate(400, 403))))
      : undefined;
    // Whoever may publish to the dead-letter topic can write any source, so the attribute alone is not trusted.
    if (source && (source.path === named?.path || source.deadLetter?.topic === drain.topic)) {
      if (!fallback || fallback.path === source.path) return source;
      return new Obstacle(
        `it belongs to ${source.name}, and --to ${fallback.name} takes only those whose source is unknown or gone; leave --to out`,
      );
    }
    const fault = source ? "does not dead-letter to this queue" : "does not exist, or cannot be read";
    const why = path ? `its source, ${shortName(path)}, ${fault}` : "it has no source attributes";
    return fallback ?? new Obstacle(`${why}; name a subscription with --to`);
  }
}

export interface RouteOptions {
  /** Sends even what a sibling subscription would get too. */
  readonly allowFanout?: boolean;
  /** The subscription for dead letters whose source is missing, gone or not on this queue. */
  readonly to?: string;
}

/** The subscriptions that a command's messages would reach. */
export class Audience {
  private readonly routes = new Set<Route>();
  private readonly siblings = new Set<string>();

  add({ route, siblings }: Pick<Addressed, "route" | "siblings">): void {
    this.routes.add(route);
    for (const sibling of siblings) this.siblings.add(sibling);
  }

  /** Returns the subscriptions' names. Throws a `FanoutError` if siblings are among them. */
  approve({ allowFanout }: RouteOptions): string[] {
    if (this.siblings.size > 0 && !allowFanout)
      throw new FanoutError([...this.siblings], "If each of them can take the messages again, add --allow-fanout.");
    const names = [...this.routes].map(({ name }) => name);
    return [...new Set([...names, ...this.siblings])];
  }
}
