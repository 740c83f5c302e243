import type { v1 } from "@google-cloud/pubsub";
import pLimit from "p-limit";
import { rpcClient } from "../client/transport/connection";
import { groupBy } from "../model/group-by";
import { findingsIn, type Finding } from "../model/judge";
import { attributesThatPass, publishable } from "../model/matching-attributes";
import { projectOf } from "../model/paths";
import type { ResolvedTable } from "../model/resolved";
import { byPath, deliveryOf, type Subscription } from "../model/topology";
import { Connection } from "../operations/google";
import type { Incident, Inventory, Sandbox } from "../sandbox";
import { MINUTE } from "../text/duration";
import type { Cell, Column } from "./cells";
import { pullConsumer, PushEndpoint, type Consumer } from "./consumers";
import type { Deployment } from "./deploy";
import { expectations, type Expectation, type ExpectedAlert } from "./expectations";

/** The attribute that tells the rehearsal's messages apart. Not `eventId`, which a row's filter may read. */
export const MARK = "rehearsalMessage";

/** A subscription under rehearsal. */
export interface Subject extends Expectation {
  /** Attributes that pass its filter. Undefined if no publisher can set any that do. */
  readonly attributes?: Readonly<Record<string, string>>;
  /** Undefined for an export. */
  consumer?: Consumer;
  /** The IDs of the messages that reached its drain. */
  deadLetters: string[];
  readonly cells: Partial<Record<Column, Cell>>;
}

/** A subject that can be sent messages, and has a consumer to take them. */
export type PlayableSubject = Subject & Required<Pick<Subject, "attributes" | "consumer">>;
export type ForwardingSubject = PlayableSubject & Required<Pick<Subject, "forwarding">>;

export function isPlayable(subject: Subject): subject is PlayableSubject {
  return Boolean(subject.consumer && subject.attributes);
}

export function isForwarding(subject: PlayableSubject): subject is ForwardingSubject {
  return subject.forwarding !== undefined;
}

/** The deployed stack, the official clients connected to it, and what every scene needs. */
export class Stage {
  readonly subjects: Subject[];
  /** The sandbox as the program left it. */
  readonly inventory: Inventory;
  /** By path, as the program declared them. */
  readonly deployed: ReadonlyMap<string, Subscription>;
  private readonly standInDrains: ReadonlyMap<string, Subscription>;
  private readonly endpoint = new PushEndpoint();
  private readonly limit = pLimit(32);
  private batches = 0;
  private findings?: readonly Finding[];

  private constructor(
    readonly sandbox: Sandbox,
    readonly deployment: Deployment,
    expected: readonly Expectation[],
    private readonly connection: Connection,
    private readonly publisher: v1.PublisherClient,
    readonly subscriber: v1.SubscriberClient,
  ) {
    this.inventory = sandbox.inventory();
    this.standInDrains = byPath(
      expected.flatMap(({ drain, isDrainAStandIn }) => (drain && isDrainAStandIn ? drain : [])),
    );
    this.deployed = byPath([...deployment.topology.subscriptions, ...this.standInDrains.values()]);
    this.subjects = expected.map((subject) => ({
      ...subject,
      attributes: publishable(attributesThatPass(subject.rowFilter)),
      deadLetters: [],
      cells: {},
    }));
  }

  static async connect(sandbox: Sandbox, deployment: Deployment, tables: readonly ResolvedTable[]): Promise<Stage> {
    const expected = expectations(deployment, tables);
    const project = projectOf(expected[0]?.intended.path ?? "") || "demo-local";
    const connection = new Connection({ project, emulatorHost: sandbox.host });
    const publisher = await rpcClient(connection.pubsub, "PublisherClient");
    const subscriber = await rpcClient(connection.pubsub, "SubscriberClient");
    return new Stage(sandbox, deployment, expected, connection, publisher, subscriber);
  }

  /** Gives each subject a consumer. Push goes to a local endpoint, and nothing may expire while time is skipped. */
  async open(): Promise<void> {
    // The scenes' messages fit no schema.
    for (const [name, { schemaSettings }] of Object.entries(this.inventory.topics)) {
      if (schemaSettings)
        await this.publisher.updateTopic({ topic: { name }, updateMask: { paths: ["schema_settings"] } });
    }
    for (const { path: name, topic } of this.standInDrains.values())
      await this.subscriber.createSubscription({ name, topic, expirationPolicy: {} });
    for (const { path: name, expiration } of this.deployed.values()) {
      const updateMask = { paths: ["expiration_policy"] };
      if (expiration)
        await this.subscriber.updateSubscription({ subscription: { name, expirationPolicy: {} }, updateMask });
    }
    for (const subject of this.subjects.filter(({ movingTo }) => !movingTo)) {
      const { path } = subject.intended;
      if (subject.intended.push) subject.consumer = await this.endpoint.consumer(this.subscriber, path);
      else if (deliveryOf(subject.intended) === "pull") subject.consumer = pullConsumer(this.subscriber, path);
    }
  }

  async each<T>(items: Iterable<T>, work: (item: T) => Promise<unknown> | undefined): Promise<void> {
    await Promise.all([...items].map((item) => this.limit(work, item)));
  }

  /**
   * Sends each subject one event for each of its ordering keys, and returns their IDs.
   * Subjects that take the same messages are sent them once.
   */
  async send<R extends Pick<PlayableSubject, "intended" | "attributes">>(
    subjects: readonly R[],
    keysFor: (subject: R) => readonly string[],
  ): Promise<Map<R, string[]>> {
    const sent = new Map<R, string[]>();
    const audiences = groupBy(subjects, (subject) =>
      JSON.stringify([subject.intended.topic, subject.attributes, keysFor(subject)]),
    );
    await this.each(audiences.values(), async (audience) => {
      const [first] = audience;
      const batch = this.batches++;
      const events = keysFor(first).map((key, index) => ({
        orderingKey: key && `${key}-${batch}`,
        id: `rehearsal-${batch}-${index}`,
      }));
      for (const [orderingKey, ofKey] of groupBy(events, (event) => event.orderingKey)) {
        const messages = ofKey.map(({ id }) => ({
          orderingKey,
          data: Buffer.from(id),
          attributes: { ...first.attributes, [MARK]: id },
        }));
        await this.publisher.publish({ topic: first.intended.topic, messages }, { isBundling: false });
      }
      const ids = events.map(({ id }) => id);
      for (const subject of audience) sent.set(subject, ids);
    });
    return sent;
  }

  /** Lets the subjects accept whatever is waiting for them. */
  async catchUp(subjects: readonly Subject[]): Promise<void> {
    for (const { consumer } of subjects) if (consumer) consumer.handler = () => true;
    await this.each(subjects, ({ consumer }) => consumer?.work());
  }

  skip(seconds: number): void {
    this.sandbox.skip(seconds * 1000);
  }

  /** Skips until every alert has had time to open. Metrics are sampled and aligned by the minute. */
  skipPast(opensAfter: readonly number[]): void {
    this.skip(opensAfter.reduce((longest, seconds) => Math.max(longest, seconds), 0) + 2 * MINUTE);
  }

  /** Finds the incidents about a subscription: those that `alert` has opened, or else all. */
  incidents(): (watched: Subscription, alert?: ExpectedAlert) => Incident[] {
    const bySubscription = groupBy(this.sandbox.incidents(), ({ subscription }) => subscription);
    // A condition that reduces all series to one opens an incident that names no subscription.
    const unnamed = bySubscription.get(undefined) ?? [];
    return ({ name }, alert) => {
      const named = bySubscription.get(name) ?? [];
      if (!alert) return named;
      return [...named, ...unnamed].filter(({ policy }) => policy === this.deployment.alertPolicies[alert.policy]);
    };
  }

  /** Whether a rule has a finding on a deployed resource. The rules run once, and only if a failure needs a cause. */
  hasFinding(code: string, resource: string): boolean {
    this.findings ??= findingsIn(this.deployment.topology);
    return this.findings.some((each) => each.code === code && each.resource === resource);
  }

  async close(): Promise<void> {
    this.endpoint.close();
    await this.connection.close();
  }
}
