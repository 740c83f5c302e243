import * as pulumi from "@pulumi/pulumi";
import { shortName, topicPath } from "../model/paths";
import type { ResolvedTable } from "../model/resolved";
import type { ClientSettings } from "../table/expand/client-settings";
import type { MessagingArgs } from "./args/components";
import { DeadLetterQueue } from "./dead-letter-queue";
import { handDown, planTable } from "./inputs";
import type { Outputs } from "./inputs/outputs";
import { withoutStackTraces } from "./inputs/private-api";
import { OrderedTopic } from "./ordered-topic";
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
    const { resolved, outputs } = planTable(args, opts);
    super("reliable-pubsub:index:Messaging", name, {}, opts);
    this.outputs = withoutStackTraces(this, () => this.declare(name, resolved, outputs));
    this.registerOutputs({});
  }

  private declare(name: string, resolved: ResolvedTable, outputs: Outputs): MessagingOutputs {
    const child = { parent: this };
    const afterApis = { ...child, dependsOn: declareApis(this, name, resolved) };
    const agent = ServiceAgent.declare(name, resolved.project, outputs, afterApis);
    const channels = declareChannels(name, resolved, outputs, afterApis);
    const quarantineBucket = declareQuarantine(this, name, resolved, { agent, outputs });
    const shared = { agent, outputs, channels, quarantineBucket, schemas: new Map() };
    handDown(this, resolved, shared);

    const topics = new Map<string, OrderedTopic>();
    for (const { name, row } of resolved.topics) {
      this.topics[row] = new OrderedTopic(name, {}, child);
      topics.set(topicPath(resolved.project, name), this.topics[row]);
    }
    const queues = new Map(resolved.queues.map(({ name }) => [name, new DeadLetterQueue(name, {}, child)]));
    for (const { name, row, topic, deadLetter, copiesDeadLetters } of resolved.subscriptions) {
      const args = {
        topic: topics.get(topic) ?? queues.get(copiesDeadLetters ? shortName(topic) : "")?.topic.id ?? topic,
        deadLetterQueue: queues.get(deadLetter?.topic ?? ""),
      };
      this.subscriptions[row] = new ReliableSubscription(name, args, child);
    }

    // Publishers come last: what they send before a subscription exists never reaches it.
    for (const { row, publishers, publisherValues } of resolved.topics)
      this.topics[row]!.grantPublish(outputs.members(publishers, publisherValues));
    const rows = { topics: topics.values(), queues: queues.values(), subscriptions: Object.values(this.subscriptions) };
    grantOperators(this, name, resolved, rows, shared);
    if (resolved.dashboard) declareDashboard(name, resolved, outputs, afterApis);

    return {
      topics: Object.fromEntries(Object.entries(this.topics).map(([row, { topic }]) => [row, topic.id])),
      subscriptions: Object.fromEntries(
        Object.entries(this.subscriptions).map(([row, { settings }]) => [row, settings]),
      ),
      quarantineBucket,
    };
  }
}
