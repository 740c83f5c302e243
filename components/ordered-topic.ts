import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { TopicPlan } from "../table/plan";
import { ROLES } from "../table/expand/project";
import { topicFields } from "../table/expand/pubsub";
import type { OrderedTopicArgs } from "./args/components";
import { planTopic, type Shared } from "./planning";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareSchema, declareTopic } from "./resources/pubsub";

/** A topic whose subscriptions deliver each ordering key in order. `name` is its name in Google Cloud. */
export class OrderedTopic extends pulumi.ComponentResource {
  readonly topic: pubsub.Topic;
  /** The arguments, checked and with every default filled in. */
  readonly plan: TopicPlan;
  /** @internal */
  readonly shared: Shared;
  /** @internal What must exist before anyone may publish, or their messages would reach nobody. */
  readonly readers: pulumi.Resource[] = [];
  /** @internal */
  readonly grants: Grants;

  constructor(name: string, args: OrderedTopicArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    const { plan, isRow, sharedWith } = planTopic(name, args, opts);
    super("reliable-pubsub:index:OrderedTopic", name, {}, opts);
    this.plan = plan;
    this.shared = sharedWith(this);

    const schema = declareSchema(this, plan, this.shared);
    this.topic = declareTopic(this, plan, topicFields(plan), this.shared, schema);
    this.grants = Grants.onTopic(this, plan, this.topic);

    // Messaging grants these itself, once it has declared the subscriptions.
    if (!isRow) this.grantPublish(this.shared.outputs.members(plan.publishers, plan.publisherValues));
    this.registerOutputs({});
  }

  /** Lets members publish, once the subscriptions declared so far exist. Asking twice makes one grant. */
  grantPublish<G extends Grantees>(members: G): Granted<G> {
    return this.grants.add(ROLES.publish, members, [...this.readers]);
  }
}
