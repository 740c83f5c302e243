import { setTimeout as sleep } from "node:timers/promises";
import { demand } from "../errors";
import { boundOf } from "../harsh";
import type { Caller } from "../server/rest";
import type { Broker } from "./broker";
import type { Outlet } from "./leases";
import { MAX_MESSAGES, MAX_REQUEST_BYTES } from "./limits";
import type { ReceivedMessage } from "./protos";
import type { Subscription } from "./subscription";

/** How long, in real time or on the wall clock, a pull waits for a first message. */
const PULL_WAIT_MS = 1000;

export type PullRequest = { subscription: string; maxMessages?: number; returnImmediately?: boolean };

function waitForMessages(
  subscription: Subscription,
  take: () => ReceivedMessage[],
  ms: number,
  now: number,
): Promise<ReceivedMessage[]> {
  return new Promise((resolve) => {
    const finish = (messages: ReceivedMessage[]): void => {
      clearTimeout(timer);
      subscription.outlets.delete(outlet);
      resolve(messages);
    };
    const outlet: Outlet = {
      closesAt: now + ms,
      fill() {
        const messages = take();
        if (messages.length > 0) finish(messages);
      },
      close: () => finish([]),
    };
    const timer = setTimeout(finish, ms, []).unref();
    subscription.outlets.add(outlet);
  });
}

function answersEmpty({ harsh }: Broker, subscription: Subscription): boolean {
  const isEmpty = subscription.emptyPulls < boundOf("emptyPulls") && harsh.roll("emptyPulls") > 0;
  subscription.emptyPulls = isEmpty ? subscription.emptyPulls + 1 : 0;
  return isEmpty;
}

/** One unary pull. */
export async function pull(broker: Broker, request: PullRequest, { host, isGone }: Caller): Promise<ReceivedMessage[]> {
  const { harsh, faults } = broker;
  const { subscription: name, maxMessages = 0, returnImmediately } = request;
  const delay = returnImmediately ? 0 : harsh.roll("latePulls");
  if (delay) await sleep(delay, undefined, { ref: false });
  const subscription = broker.consumed(name, host);
  demand(maxMessages > 0, "max_messages must be above 0.");
  const most = faults.shortPulls.strike(name) ?? (harsh.roll("shortPulls") || MAX_MESSAGES);
  if (most === 0 || answersEmpty(broker, subscription)) return [];

  const messages = Math.min(maxMessages, most, MAX_MESSAGES);
  const room = { messages, bytes: MAX_REQUEST_BYTES, perKey: messages };
  const take = (): ReceivedMessage[] => (isGone() && !harsh.has("abandonedPulls") ? [] : subscription.lease(room));
  // Those who were waiting go first.
  if (subscription.dueFill) await subscription.dueFill;
  const ready = take();
  if (ready.length > 0 || returnImmediately) return ready;
  const waitMs = harsh.has("longPolls") ? boundOf("longPolls") : PULL_WAIT_MS;
  return waitForMessages(subscription, take, waitMs, broker.time.wall());
}
