import type { v1 } from "@google-cloud/pubsub";
import pLimit from "p-limit";
import { rpcClient } from "../client/transport/connection";
import { groupBy } from "../model/group-by";
import { attributesThatPass, publishable } from "../model/matching-attributes";
import { projectOf } from "../model/paths";
import type { ResolvedTable } from "../model/resolved";
import { byPath, deliveryOf, type Subscription } from "../model/topology";
import { Connection } from "../operations/google";
import type { Incident, Inventory, Sandbox } from "../sandbox";
import { MINUTE } from "../text/duration";
import { pullConsumer, PushEndpoint, type Consumer } from "./consumers";
import type { Deployment } from "./deploy";
import { expectations, type Expectation, type Expected } from "./rows";

/** The attribute that tells the rehearsal's messages apart. Not `eventId`, which a row's filter may read. */
export const MARK = "rehearsalMessage";

/** One observation. A cell that is not `passed` says why in `detail`. */
export interface Cell {
  readonly status: "passed" | "failed" | "not-applicable" | "cannot-tell";
  readonly text: string;
  readonly detail?: string;
}

export const passed = (text: string): Cell => ({ status: "passed", text });
export const failed = (text: string, detail: string): Cell => ({ status: "failed", text, detail });
export const notApplicable = (text: string, detail: string): Cell => ({ status: "not-applicable", text, detail });

export const untold = (text: string, detail: string): Cell => ({ status: "cannot-tell", text, detail });

export const CHECKS = ["order", "deadLetter", "depthAlert", "ageAlert", "replay", "recovery"] as const;
export type Check = (typeof CHECKS)[number];

/** A subscription under rehearsal. */
export interface Row extends Expectation {
  /** Attributes that pass its filter. Undefined if none that a publisher can set do. */
  readonly attributes?: Readonly<Record<string, string>>;
  /** Undefined for an export. */
  consumer?: Consumer;
  /** The IDs of the messages that reached its drain. */
  deadLetters: string[];
  readonly cells: Partial<Record<Check, Cell>>;
}

/** A row that can be sent messages, and has someone to take them. */
export type LiveRow = Row & Required<Pick<Row, "attributes" | "consumer">>;

/** The deployed stack, the official clients connected to it, and what every scene needs. */
export class Stage {
  readonly rows: Row[];
  /** The sandbox as the program left it. */
  readonly inventory: Inventory;
  /** By path, as the program declared them. */
  readonly deployed: ReadonlyMap<string, Subscription>;
  private readonly endpoint = new PushEndpoint();
  private readonly limit = pLimit(32);
  private batches = 0;

  private constructor(
    readonly sandbox: Sandbox,
    readonly deployment: Deployment,
    expected: readonly Expectation[],
    private readonly connection: Connection,
    private readonly publisher: v1.PublisherClient,
    readonly subscriber: v1.SubscriberClient,
  ) {
    this.inventory = sandbox.inventory();
    this.deployed = byPath(deployment.topology.subscriptions);
    this.rows = expected.map((row) => ({
      ...row,
      attributes: publishable(attributesThatPass(row.rowFilter)),
      deadLetters: [],
      cells: {},
    }));
  }

  static async connect(sandbox: Sandbox, deployment: Deployment, tables: readonly ResolvedTable[]): Promise<Stage> {
    const expected = expectations(deployment, tables);
    const project = projectOf(expected[0]?.meant.path ?? "") || "demo-local";
    const connection = new Connection({ project, emulatorHost: sandbox.host });
    const publisher = await rpcClient(connection.pubsub, "PublisherClient");
    return new Stage(
      sandbox,
      deployment,
      expected,
      connection,
      publisher,
      await rpcClient(connection.pubsub, "SubscriberClient"),
    );
  }

  /** Gives each row a consumer. Push goes to a local endpoint, and nothing may expire while time is skipped. */
  async open(): Promise<void> {
    // The scenes' messages fit no schema.
    for (const [name, { schemaSettings }] of Object.entries(this.inventory.topics)) {
      if (schemaSettings)
        await this.publisher.updateTopic({ topic: { name }, updateMask: { paths: ["schema_settings"] } });
    }
    for (const { path: name, expiration } of this.deployed.values()) {
      const updateMask = { paths: ["expiration_policy"] };
      if (expiration)
        await this.subscriber.updateSubscription({ subscription: { name, expirationPolicy: {} }, updateMask });
    }
    for (const row of this.rows.filter(({ movingTo }) => !movingTo)) {
      const { path } = row.meant;
      if (row.meant.push) row.consumer = await this.endpoint.consumer(this.subscriber, path);
      else if (deliveryOf(row.meant) === "pull") row.consumer = pullConsumer(this.subscriber, path);
    }
  }

  async each<T>(items: Iterable<T>, work: (item: T) => Promise<unknown> | undefined): Promise<void> {
    await Promise.all([...items].map((item) => this.limit(work, item)));
  }

  /**
   * Sends each row one event for each of its ordering keys, and returns their IDs.
   * Rows that take the same messages are sent them once.
   */
  async send<R extends Pick<LiveRow, "meant" | "attributes">>(
    rows: readonly R[],
    keysFor: (row: R) => readonly string[],
  ): Promise<Map<R, string[]>> {
    const sent = new Map<R, string[]>();
    const audiences = groupBy(rows, (row) => JSON.stringify([row.meant.topic, row.attributes, keysFor(row)]));
    await this.each(audiences.values(), async (audience) => {
      const [first] = audience;
      const batch = this.batches++;
      const events = keysFor(first!).map((key, index) => ({
        orderingKey: key && `${key}-${batch}`,
        id: `rehearsal-${batch}-${index}`,
      }));
      for (const [orderingKey, ofKey] of groupBy(events, (event) => event.orderingKey)) {
        const messages = ofKey.map(({ id }) => ({
          orderingKey,
          data: Buffer.from(id),
          attributes: { ...first!.attributes, [MARK]: id },
        }));
        await this.publisher.publish({ topic: first!.meant.topic, messages }, { isBundling: false });
      }
      const ids = events.map(({ id }) => id);
      for (const row of audience) sent.set(row, ids);
    });
    return sent;
  }

  /** Lets the rows accept whatever is waiting for them. */
  async catchUp(rows: readonly Row[]): Promise<void> {
    for (const { consumer } of rows) if (consumer) consumer.handler = () => true;
    await this.each(rows, ({ consumer }) => consumer?.work());
  }

  skip(seconds: number): void {
    this.sandbox.skip(seconds * 1000);
  }

  /** Skips until every alert has had time to open. Metrics are sampled and aligned by the minute. */
  skipPast(opensAfter: readonly number[]): void {
    this.skip(opensAfter.reduce((longest, seconds) => Math.max(longest, seconds), 0) + 2 * MINUTE);
  }

  /** Finds the incidents about a subscription: those that `alert` has opened, or else all. */
  incidents(): (watched: Subscription, alert?: Expected) => Incident[] {
    const bySubscription = groupBy(this.sandbox.incidents(), ({ subscription }) => subscription);
    return ({ name }, alert) =>
      (bySubscription.get(name) ?? []).filter(
        ({ policy }) => !alert || policy === this.deployment.alertPolicies[alert.policy],
      );
  }

  async close(): Promise<void> {
    this.endpoint.close();
    await this.connection.close();
  }
}
