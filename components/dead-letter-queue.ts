import { setImmediate } from "node:timers/promises";
import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { ResolvedQueue, Source } from "../model/resolved";
import { ROLES } from "../table/expand/project";
import { deadLetterTopicFields, drainFields } from "../table/expand/pubsub";
import type { DeadLetterQueueArgs } from "./args/components";
import { planQueue } from "./inputs";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareAlerts } from "./resources/monitoring";
import { declareDrain, declareTopic } from "./resources/pubsub";

/** A dead-letter topic called `name`, and the drain that keeps what lands on it. */
export class DeadLetterQueue extends pulumi.ComponentResource {
  readonly topic: pubsub.Topic;
  readonly drain: pubsub.Subscription;
  /** The arguments, checked and with every default filled in. */
  readonly plan: ResolvedQueue;
  /** What a subscription must wait for. A dead letter forwarded before the drain exists would vanish. */
  readonly ready: pulumi.Resource[];
  /** @internal The subscriptions that join a standalone queue, for its alerts to name. */
  readonly sources: pulumi.Input<Source>[] = [];
  /** @internal */
  readonly topicGrants: Grants;
  /** @internal */
  readonly drainGrants: Grants;

  constructor(name: string, args: DeadLetterQueueArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    const { resolved, isRow, sharedWith } = planQueue(name, args, opts);
    super("reliable-pubsub:index:DeadLetterQueue", name, {}, opts);
    this.plan = resolved;
    const shared = sharedWith(this);
    const { agent, outputs } = shared;
    const drain = { ...resolved, name: resolved.drain, adopt: resolved.adoptDrain };

    this.topic = declareTopic(this, resolved, deadLetterTopicFields(resolved), shared);
    this.drain = declareDrain(this, drain, drainFields(resolved), shared, this.topic);
    this.topicGrants = Grants.onTopic(this, resolved, this.topic);
    this.drainGrants = Grants.onSubscription(this, drain, this.drain);

    this.ready = [this.drain, this.topicGrants.addAgent(ROLES.publish, agent.member, [this.drain])];
    this.grantPublish(outputs.members(resolved.publishers, resolved.publisherValues));
    this.grantConsume(outputs.members(resolved.subscribers, resolved.subscriberValues));
    // Subscriptions join a standalone queue after this constructor has returned.
    const joined = isRow ? undefined : pulumi.output(setImmediate(this.sources));
    declareAlerts(this, drain, joined ?? resolved.sources, shared);
    this.registerOutputs({});
  }

  /** Lets consumers dead-letter messages themselves. */
  grantPublish<G extends Grantees>(members: G): Granted<G> {
    return this.topicGrants.add(ROLES.publish, members, [this.drain]);
  }

  /** Lets members pull the drain. */
  grantConsume<G extends Grantees>(members: G): Granted<G> {
    return this.drainGrants.add(ROLES.consume, members);
  }
}
