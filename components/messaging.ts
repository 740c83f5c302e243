import * as pulumi from "@pulumi/pulumi";
import { shortName, topicPath } from "../model/paths";
import type { Plan } from "../table/plan";
import type { ClientSettings } from "../table/expand/client-settings";
import type { MessagingArgs } from "./args/components";
import { DeadLetterQueue } from "./dead-letter-queue";
import { OrderedTopic } from "./ordered-topic";
import { handDown, planTable } from "./planning";
import type { Outputs } from "./planning/outputs";
import { withoutStackTraces } from "./planning/private-api";
import { ReliableSubscription } from "./reliable-subscription";
import { declareChannels, declareDashboard } from "./resources/monitoring";
import { grantOperators } from "./resources/operators";
import { declareQuarantine } from "./resources/quarantine";
import { declareApis, ServiceAgent } from "./resources/service-agent";

/** What services and people need to know of a deployed table, by row name. */
export interface MessagingOutputs {
  readonly topics: Record<string, pulumi.Output<string>>;
  readonly subscriptions: Record<string, pulumi.Output<ClientSettings>>;
  readonly quarantineBucket?: pulumi.Input<string>;
}

/** A whole table. A table with any error declares nothing. */
export class Messaging extends pulumi.ComponentResource {
  /** By row name. */
  readonly topics: Record<string, OrderedTopic> = {};
  /** By row name. */
  readonly subscriptions: Record<string, ReliableSubscription> = {};
  readonly outputs: MessagingOutputs;

  constructor(name: string, args: MessagingArgs, opts?: pulumi.ComponentResourceOptions) {
    const { plan, outputs } = planTable(args, opts);
    super("reliable-pubsub:index:Messaging", name, {}, opts);
    this.outputs = withoutStackTraces(this, () => this.declare(name, plan, outputs));
    this.registerOutputs({});
  }

  private declare(name: string, plan: Plan, outputs: Outputs): MessagingOutputs {
    const child = { parent: this };
    const afterApis = { ...child, dependsOn: declareApis(this, name, plan) };
    const agent = ServiceAgent.declare(name, plan.project, outputs, afterApis);
    const channels = declareChannels(name, plan, outputs, afterApis);
    const quarantineBucket = declareQuarantine(this, name, plan, { agent, outputs });
    const shared = { agent, outputs, channels, quarantineBucket, schemas: new Map() };
    handDown(this, plan, shared);

    const topics = new Map<string, OrderedTopic>();
    for (const { name, row } of plan.topics) {
      this.topics[row] = new OrderedTopic(name, {}, child);
      topics.set(topicPath(plan.project, name), this.topics[row]);
    }
    const queues = new Map(plan.queues.map(({ name }) => [name, new DeadLetterQueue(name, {}, child)]));
    for (const { name, row, topic, deadLetter, copiesDeadLetters } of plan.subscriptions) {
      const args = {
        topic: topics.get(topic) ?? queues.get(copiesDeadLetters ? shortName(topic) : "")?.topic.id ?? topic,
        deadLetterQueue: queues.get(deadLetter?.topic ?? ""),
      };
      this.subscriptions[row] = new ReliableSubscription(name, args, child);
    }

    // Publishers come last: what they send before a subscription exists never reaches it.
    for (const { row, publishers, publisherValues } of plan.topics)
      this.topics[row]!.grantPublish(outputs.members(publishers, publisherValues));
    const rows = { topics: topics.values(), queues: queues.values(), subscriptions: Object.values(this.subscriptions) };
    grantOperators(this, name, plan, rows, shared);
    if (plan.dashboard) declareDashboard(name, plan, outputs, afterApis);

    return {
      topics: Object.fromEntries(Object.entries(this.topics).map(([row, { topic }]) => [row, topic.id])),
      subscriptions: Object.fromEntries(
        Object.entries(this.subscriptions).map(([row, { settings }]) => [row, settings]),
      ),
      quarantineBucket,
    };
  }
}
