import type { IncomingMessage, ServerResponse } from "node:http";
import type { Health, StopOptions } from "../service";
import type { PubSubInstance } from "../transport/connection";
import { shapesOf, type Shapes } from "./frameworks";
import { pushSettings, type PushOptions } from "./options";
import { Receiver, type PushEvents, type PushStats } from "./receiver";

type Listen = <Name extends keyof PushEvents>(name: Name, listener: (...args: PushEvents[Name]) => void) => PushHandler;

/** A request listener for `node:http`, Express, NestJS and the Functions Framework, with a shape for each other one. */
export interface PushHandler extends Shapes {
  (request: IncomingMessage, response: ServerResponse): void;
  readonly on: Listen;
  readonly once: Listen;
  readonly off: Listen;
  stats(): PushStats;
  health(): Health;
  /** Refuses new pushes and those that wait, and finishes the rest. It never rejects. */
  stop(options?: StopOptions): Promise<void>;
}

/** Handles a push subscription's events as `consume` does: each once, and failures on the dead-letter topic. */
export function pushHandler<Transaction = undefined, Body = unknown, TopicBody = unknown>(
  pubsub: PubSubInstance,
  options: PushOptions<Transaction, Body, TopicBody>,
): PushHandler {
  const settings = pushSettings(options);
  const receiver = new Receiver(pubsub, settings);
  const chained =
    (method: "on" | "once" | "off"): Listen =>
    (name, listener) => {
      receiver[method](name, listener as never);
      return handler;
    };
  const { listener, shapes } = shapesOf((request) => receiver.answer(request), settings);
  const handler: PushHandler = Object.assign(listener, shapes, {
    health: () => receiver.health(),
    on: chained("on"),
    once: chained("once"),
    off: chained("off"),
    stats: () => receiver.stats(),
    stop: (stopOptions?: StopOptions) => receiver.stop(stopOptions),
  });
  return handler;
}
