import * as pulumi from "@pulumi/pulumi";
import { shortName, topicPath } from "../model/paths";
import type { ResolvedTable } from "../model/resolved";
import type { ClientSettings } from "../table/expand/client-settings";
import type { MessagingArgs } from "./args/table";
import { DeadLetterQueue } from "./dead-letter-queue";
import type { Outputs } from "./inputs/outputs";
import { Prepared, prepareTable } from "./inputs/prepare";
import { withoutStackTraces } from "./inputs/private-api";
import { OrderedTopic } from "./ordered-topic";
import { ReliableSubscription } from "./reliable-subscription";
import { Access } from "./resources/access";
import { declareChannels, declareDashboard } from "./resources/monitoring";
import { grantOperators } from "./resources/operators";
import { declareApis, declareQuarantine } from "./resources/project";
import type { Shared } from "./resources/shared";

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
    const { table, outputs } = prepareTable(args, opts);
    super("reliable-pubsub:index:Messaging", name, {}, opts);
    this.outputs = withoutStackTraces(this, () => this.declare(name, table, outputs));
    this.registerOutputs({});
  }

  private declare(name: string, table: ResolvedTable, outputs: Outputs): MessagingOutputs {
    const afterApis = { parent: this, dependsOn: declareApis(this, name, table) };
    const access = Access.forTable(name, table.project, outputs, afterApis);
    const channels = declareChannels(name, table, outputs, afterApis);
    const quarantineBucket = declareQuarantine(this, name, table, { access, outputs });
    const shared: Shared = { access, outputs, channels, quarantineBucket, schemas: new Map() };

    const queues = this.declareRows(table, shared);
    const topics = Object.values(this.topics);
    const subscriptions = Object.values(this.subscriptions);
    // Publishers come last: what they send before a subscription exists never reaches it.
    for (const topic of topics) topic.grantOwnPublishers();
    const targets = [
      ...[...topics, ...subscriptions].map(({ grants }) => grants),
      ...queues.flatMap(({ topicGrants, drainGrants }) => [topicGrants, drainGrants]),
    ];
    grantOperators(this, name, table, targets, shared);
    if (table.dashboard) declareDashboard(name, table, outputs, afterApis);

    return {
      topics: mapValues(this.topics, ({ topic }) => topic.id),
      subscriptions: mapValues(this.subscriptions, ({ settings }) => settings),
      quarantineBucket,
    };
  }

  /** Fills `topics` and `subscriptions`, and returns the queues. */
  private declareRows(table: ResolvedTable, shared: Shared): DeadLetterQueue[] {
    const child = { parent: this };
    const prepared = <Parts>(parts: Parts): Prepared<Parts> => new Prepared(parts, () => shared);

    const topicsByPath = new Map<string, OrderedTopic>();
    for (const row of table.topics) {
      const topic = new OrderedTopic(row.name, prepared(row), child);
      this.topics[row.row] = topic;
      topicsByPath.set(topicPath(row.project, row.name), topic);
    }

    const queues = new Map(table.queues.map((row) => [row.name, new DeadLetterQueue(row.name, prepared(row), child)]));

    for (const row of table.subscriptions) {
      const parts = {
        row,
        source: row.copiesDeadLetters ? queues.get(shortName(row.topic)) : topicsByPath.get(row.topic),
        queue: row.deadLetter && queues.get(row.deadLetter.topic),
      };
      this.subscriptions[row.row] = new ReliableSubscription(row.name, prepared(parts), child);
    }
    return [...queues.values()];
  }
}

function mapValues<T, U>(record: Record<string, T>, map: (value: T) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}
