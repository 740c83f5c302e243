import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../errors";
import type { Caller } from "../server/rest";
import type { Broker } from "./broker";
import { checkAckIds, checkPublish, checkRange } from "./limits";
import type { PubsubMessage, Topic } from "./protos";
import { pull, type PullRequest } from "./pull";
import type { Handlers } from "./rpc";
import { DELETED_SCHEMA } from "./schemas/handlers";
import type { AckFailures } from "./subscription";

type AckRequest = { subscription: string; ackIds?: string[]; ackDeadlineSeconds?: number };

function refuse(ackFailures: AckFailures): void {
  if (Object.keys(ackFailures).length === 0) return;
  throw new ApiError("INVALID_ARGUMENT", "Some ack IDs have expired, or came out of order.", { ackFailures });
}

/** One message that misfits the topic's schema fails its whole request. */
function fitted({ schemas }: Broker, { schemaSettings: settings }: Topic, messages: PubsubMessage[]): PubsubMessage[] {
  if (!settings) return messages;
  if (settings.schema === DELETED_SCHEMA)
    throw new ApiError("FAILED_PRECONDITION", "The topic's schema has been deleted.");
  const revisions = schemas.find(settings.schema ?? "");
  return messages.map((message) => revisions.admit(message, settings));
}

/** The unary calls that move messages. */
/** Node takes two more turns to send a reply, and a client reads it after a message that comes in the same instant. */
async function afterReply({ onceOver }: Caller): Promise<void> {
  await new Promise<void>((resolve) => onceOver(resolve));
  await nextTurn();
  await nextTurn();
  await sleep(2);
}

export function messageHandlers(broker: Broker): Handlers {
  return {
    Publish({ topic: name, messages = [] }: { topic: string; messages?: PubsubMessage[] }, caller) {
      const topic = broker.topic(name, "publish");
      checkPublish(messages);
      broker.regions.demandAllowed(topic.config, caller.host, { isKeyedPublish: Boolean(messages[0]?.orderingKey) });
      broker.demandKeyAccess(topic.config);
      const accepted = fitted(broker, topic.config, messages);
      if (!broker.harsh.roll("earlyDelivery")) {
        const replied = afterReply(caller);
        for (const subscription of topic.subscriptions) subscription.fillAfter(replied);
      }
      return { messageIds: broker.publish(topic, accepted) };
    },
    Pull: async (request: PullRequest, caller) => ({ receivedMessages: await pull(broker, request, caller) }),
    Acknowledge({ subscription: name, ackIds = [] }: AckRequest, { host }) {
      const subscription = broker.consumed(name, host);
      checkAckIds(ackIds);
      refuse(subscription.acknowledge(ackIds));
    },
    ModifyAckDeadline({ subscription: name, ackIds = [], ackDeadlineSeconds = 0 }: AckRequest, { host }) {
      const subscription = broker.consumed(name, host);
      checkAckIds(ackIds);
      checkRange("ack_deadline_seconds", ackDeadlineSeconds, 0, 600);
      refuse(subscription.modifyDeadline(ackIds, ackDeadlineSeconds));
    },
  };
}
