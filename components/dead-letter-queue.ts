import { setImmediate } from "node:timers/promises";
import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import { asPublic, type Public, type ResolvedQueue, type Source } from "../model/resolved";
import { grantsOf } from "../table/expand/grants";
import { ROLES } from "../table/expand/project";
import { deadLetterTopicFields, drainFields } from "../table/expand/pubsub";
import { standaloneQueue } from "../table/resolve/standalone";
import type { DrainAlertsArgs, DrainArgs, Members, RowArgs, StorageArgs } from "./args/rows";
import type { StandaloneArgs } from "./args/table";
import { prepareAlone, Prepared } from "./inputs/prepare";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareAlerts } from "./resources/monitoring";
import { declareDrain, declareTopic } from "./resources/pubsub";

export interface DeadLetterQueueArgs extends StandaloneArgs, DrainArgs, StorageArgs, Omit<RowArgs, "allow"> {
  /** Members who may dead-letter messages themselves. Its subscriptions add their subscribers. */
  readonly publishers?: Members;
  /** The two alerts on the drain. Default: both. */
  readonly alerts?: DrainAlertsArgs | boolean;
}

/** A dead-letter topic called `name`, and the drain that keeps what lands on it. */
export class DeadLetterQueue extends pulumi.ComponentResource {
  readonly topic: pubsub.Topic;
  readonly drain: pubsub.Subscription;
  /** The arguments, checked and with every default filled in. */
  readonly plan: Public<ResolvedQueue>;
  /** What a subscription must wait for. A dead letter forwarded before the drain exists would vanish. */
  readonly ready: pulumi.Resource[];
  /** @internal */
  readonly row: ResolvedQueue;
  /** @internal The subscriptions that join a lone queue, for its alerts to name. */
  readonly sources: pulumi.Input<Source>[] = [];
  /** @internal */
  readonly topicGrants: Grants;
  /** @internal */
  readonly drainGrants: Grants;

  constructor(
    name: string,
    args: DeadLetterQueueArgs | Prepared<ResolvedQueue> = {},
    opts?: pulumi.ComponentResourceOptions,
  ) {
    const knowsItsSources = args instanceof Prepared;
    const { parts: row, sharedFor } = knowsItsSources ? args : prepareAlone(name, args, opts, standaloneQueue);
    super("reliable-pubsub:index:DeadLetterQueue", name, {}, opts);
    this.row = row;
    this.plan = asPublic(row);
    const shared = sharedFor(this);
    const { access } = shared;
    const wanted = grantsOf(row);
    const drain = { ...row, name: row.drain, adopt: row.adoptDrain };

    this.topic = declareTopic(this, row, deadLetterTopicFields(row), access.grantOutside(wanted), shared);
    this.drain = declareDrain(this, drain, drainFields(row), shared, this.topic);

    this.topicGrants = Grants.onTopic(this, row, this.topic);
    this.topicGrants.publishersWaitFor(this.drain);
    this.drainGrants = Grants.onSubscription(this, drain, this.drain);
    const agentMayPublish = access.grantOn(this.topicGrants, wanted);
    access.grantOn(this.drainGrants, wanted);
    this.ready = [this.drain, ...agentMayPublish];

    // Subscriptions join a lone queue after this constructor has returned.
    const sources = knowsItsSources ? row.sources : pulumi.output(setImmediate(this.sources));
    declareAlerts(this, drain, sources, shared);
    this.registerOutputs({});
  }

  /** Lets consumers dead-letter messages themselves. */
  grantPublish<G extends Grantees>(members: G): Granted<G> {
    return this.topicGrants.add(ROLES.publish, members);
  }

  /** Lets members pull the drain. */
  grantConsume<G extends Grantees>(members: G): Granted<G> {
    return this.drainGrants.add(ROLES.consume, members);
  }
}
