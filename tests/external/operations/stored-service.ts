import { consume, OrderedPublisher, PermanentError, type Consumer } from "../../../client";
import { subscriptionPath } from "../../../model/paths";
import { find } from "../../../operations/find";
import { readMetric } from "../../../operations/google";
import { prepareRewind } from "../../../operations/moves/rewind";
import { LiveProject } from "../../../operations/project";
import type { ServiceStore } from "../../../operations/store/service-store";
import { range, until } from "../../client/rig";
import { PROJECT, World } from "../../operations/dlq/world";

export const BILLING = subscriptionPath(PROJECT, "billing");
export const MINUTE = 60_000;

export const ids = (key: string, count: number) => range(count).map((n) => `${key}:${n}`);
export const poison =
  (...eventIds: string[]) =>
  (event: any) =>
    eventIds.includes(event.eventId) && Promise.reject(new PermanentError("no"));

/** The billing service, with a new sandbox and a new store for each test of the suite that calls this. */
export function storedService(open: () => Promise<ServiceStore>) {
  const world = new World();
  const service = {} as {
    store: ServiceStore;
    consumers: Consumer[];
    effects: string[];
    /** What the handler does in place of the effect. Returning true acks the event. */
    fault: (event: any) => unknown;
  };

  beforeEach(async () => {
    await world.start(40 * MINUTE);
    await world.connection.pubsub.topic("orders").setMetadata({ messageRetentionDuration: { seconds: 86_400 } });
    Object.assign(service, { store: await open(), consumers: [], effects: [], fault: () => false });
  });
  afterEach(async () => {
    await stopAll();
    await Promise.all([service.store.close(), world.stop()]);
  });

  function start(options = {}) {
    const ran = new Map<string, boolean>();
    const handler = async (event: any) => void ran.set(event.eventId, !(await service.fault(event)));
    const row = { subscription: "billing", identity: BILLING, deadLetterTopic: "dead", speed: 20 };
    const store = service.store.client;
    const consumer = consume(world.connection.pubsub, { ...row, store, logger: false, handler, ...options });
    service.consumers.push(consumer.on("handled", ({ eventId }) => ran.get(eventId) && service.effects.push(eventId)));
    return consumer;
  }
  const stopAll = () => Promise.all(service.consumers.splice(0).map((consumer) => consumer.stop({ timeoutMs: 0 })));
  const keys = () => service.store.client.blockedKeys(BILLING);

  async function publish(...eventIds: string[]) {
    const publisher = new OrderedPublisher(world.connection.pubsub, "orders");
    for (const eventId of eventIds)
      await publisher.publish({ key: /^(.*):/.exec(eventId)?.[1], eventId, json: [1, 2] });
  }

  /** Until the subscription is empty, and every saved event that can run has. */
  async function settle(name = "billing") {
    const { connection } = world;
    const depth = async () =>
      (await readMetric(connection, "depth", subscriptionPath(PROJECT, name), 60 * MINUTE))[0]?.value;
    await until(async () => (await depth()) === 0 && (await keys()).every((key) => !key.released || key.delayedUntil));
    // The store shows a commit before its consumer hears of it, and only then is the effect noted.
    await until(() => service.consumers.every((consumer) => consumer.stats().running === 0));
  }

  const prepare = (since: Date, options = {}) =>
    prepareRewind(new LiveProject(world.connection), {
      name: "billing",
      since,
      store: service.store,
      waitMs: 200,
      ...options,
    });
  const rewind = async (since: Date, options = {}) => (await prepare(since, options)).act();
  const story = async (wanted: any) =>
    (await find(world.connection, wanted, { store: service.store, waitMs: 20 })).events;
  const states = async (key: string) => (await story({ key })).map(({ eventId, state }) => `${eventId} ${state}`);

  return { world, service, start, stopAll, keys, publish, settle, prepare, rewind, story, states };
}
