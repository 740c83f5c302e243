import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { consume, OrderedPublisher, PermanentError, PostgresStore, type Consumer } from "../../../client";
import { rewindIdOf } from "../../../client/stores/keys";
import { subscriptionPath } from "../../../model/paths";
import { PROJECT, type World } from "../../operations/dlq/world";
import { itemsOf, type Event, type Kind, type Model } from "./model";

export const IDENTITY = subscriptionPath(PROJECT, "ledger");
const KINDS: Kind[] = ["poison", "malformed", "large"];

/** A live publisher, and consumers with no option but their row's. */
export class Service {
  readonly store: PostgresStore<any>;
  /** The poison that a fix has been deployed for. */
  readonly fixed = new Set<string>();
  /** From this time until a rewind pauses them, handlers ack without effect, or fail. */
  bugSince = new Date("9999-01-01");
  lostToBug = 0;
  private readonly publisher: OrderedPublisher;
  private consumers: Consumer[] = [];
  private publishing?: Promise<void>;
  private isPublishing = true;

  constructor(
    private readonly world: World,
    private readonly pool: Pool,
    private readonly model: Model,
    private readonly random: () => number,
  ) {
    this.store = new PostgresStore(pool);
    this.publisher = new OrderedPublisher(world.connection.pubsub, "orders");
  }

  async start() {
    await this.store.createTable();
    await this.pool.query("CREATE TABLE effects (position bigserial, item text)");
    await this.deploy("ledger");
    this.publishing = (async () => {
      while (this.isPublishing) {
        const kind = this.random() < 0.12 ? KINDS[Math.floor(this.random() * 3)] : "plain";
        await this.publish(`k${Math.floor(this.random() * 4)}`, kind);
        await sleep(this.model.events.size < 30 ? 0 : 200);
      }
    })();
  }

  async publish(key: string, kind: Kind) {
    const event: Event = { key, kind, eventId: `${key}:${this.model.of(key).length}` };
    this.model.events.set(event.eventId, event);
    const message = { key, eventId: event.eventId, json: { kind, items: itemsOf(event) } };
    await this.publisher.publish(message);
    if (this.random() < 0.25) await this.publisher.publish(message);
  }

  /** A rolling deploy: the new replicas overlap the old. */
  async deploy(subscription: string) {
    const old = this.consumers;
    const row = { subscription, identity: IDENTITY, deadLetterTopic: "dead", deliveryLimit: 100, speed: 50 };
    const options = { ...row, store: this.store, logger: false as const, handler: this.handle };
    this.consumers = [1, 2].map(() => consume(this.world.connection.pubsub, options));
    await sleep(old.length > 0 ? 200 : 0);
    await Promise.all(old.map((consumer) => consumer.stop()));
  }

  async effects(): Promise<string[]> {
    return (await this.pool.query("SELECT item FROM effects ORDER BY position")).rows.map(({ item }) => item);
  }

  async stopPublishing() {
    this.isPublishing = false;
    await this.publishing;
  }

  async stop() {
    await this.stopPublishing();
    await Promise.all(this.consumers.map((consumer) => consumer.stop({ timeoutMs: 1000 })));
  }

  private readonly handle = async (event: any, { transaction }: any) => {
    const { kind, items } = event.json();
    // The fix is deployed while the rewind has the consumers paused.
    const isFixed = "EXISTS (SELECT FROM processed_events_keys WHERE id = $2 AND (state->>'since')::timestamptz = $1)";
    const { rows } = await transaction.query(`SELECT now() >= $1 AND NOT ${isFixed} AS bug`, [
      this.bugSince,
      rewindIdOf(`last ${IDENTITY}`),
    ]);
    if (rows[0].bug && this.lostToBug++ % 4 === 3) throw new PermanentError("an earlier event had no effect");
    if (rows[0].bug) return;
    if (kind === "poison" && !this.fixed.has(event.eventId)) throw new PermanentError("the merchant is not known");
    if (kind === "malformed") throw new PermanentError("invalid type");
    if (items.length > 2) throw new PermanentError("too large");
    await transaction.query("INSERT INTO effects (item) SELECT unnest($1::text[])", [items]);
  };
}
