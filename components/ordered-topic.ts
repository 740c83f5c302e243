import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import { asPublic, type Public, type ResolvedTopic } from "../model/resolved";
import { consumersReadSchema, grantsOf } from "../table/expand/grants";
import { ROLES } from "../table/expand/project";
import { topicFields } from "../table/expand/pubsub";
import { standaloneTopic } from "../table/resolve/standalone";
import type { TopicRowArgs } from "./args/rows";
import type { StandaloneArgs } from "./args/table";
import { prepareAlone, Prepared } from "./inputs/prepare";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareSchema, declareTopic } from "./resources/pubsub";
import type { Shared } from "./resources/shared";

export interface OrderedTopicArgs extends StandaloneArgs, TopicRowArgs {}

/** A topic whose subscriptions deliver each ordering key in order. `name` is its name in Google Cloud. */
export class OrderedTopic extends pulumi.ComponentResource {
  readonly topic: pubsub.Topic;
  /** The arguments, checked and with every default filled in. */
  readonly plan: Public<ResolvedTopic>;
  /** @internal */
  readonly row: ResolvedTopic;
  /** @internal */
  readonly shared: Shared;
  /** @internal */
  readonly grants: Grants;
  /** @internal Set if the topic's consumers have to read its schema. */
  readonly schemaGrants?: Grants;

  constructor(
    name: string,
    args: OrderedTopicArgs | Prepared<ResolvedTopic> = {},
    opts?: pulumi.ComponentResourceOptions,
  ) {
    const isInTable = args instanceof Prepared;
    const { parts: row, sharedFor } = isInTable ? args : prepareAlone(name, args, opts, standaloneTopic);
    super("reliable-pubsub:index:OrderedTopic", name, {}, opts);
    this.row = row;
    this.plan = asPublic(row);
    this.shared = sharedFor(this);

    const schema = declareSchema(this, row, this.shared);
    const keyGrants = this.shared.access.grantOutside(grantsOf(row));
    this.topic = declareTopic(this, row, topicFields(row), keyGrants, this.shared, schema?.resource);
    this.grants = Grants.onTopic(this, row, this.topic);
    this.schemaGrants = consumersReadSchema(row) ? schema?.grants : undefined;
    if (!isInTable) this.grantOwnPublishers();
    this.registerOutputs({});
  }

  /** Lets members publish, once the subscriptions declared so far exist. Asking twice makes one grant. */
  grantPublish<G extends Grantees>(members: G): Granted<G> {
    return this.grants.add(ROLES.publish, members);
  }

  /** @internal `Messaging` calls this once it has declared the topic's subscriptions. */
  grantOwnPublishers(): void {
    this.shared.access.grantOn(this.grants, grantsOf(this.row));
  }
}
