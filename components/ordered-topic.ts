import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { ResolvedTopic } from "../model/resolved";
import { ROLES } from "../table/expand/project";
import { topicFields } from "../table/expand/pubsub";
import type { OrderedTopicArgs } from "./args/components";
import { planTopic, type Shared } from "./inputs";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareSchema, declareTopic } from "./resources/pubsub";

/** A topic whose subscriptions deliver each ordering key in order. `name` is its name in Google Cloud. */
export class OrderedTopic extends pulumi.ComponentResource {
  readonly topic: pubsub.Topic;
  /** The arguments, checked and with every default filled in. */
  readonly plan: ResolvedTopic;
  /** @internal */
  readonly shared: Shared;
  /** @internal What must exist before anyone may publish, or their messages would reach nobody. */
  readonly readers: pulumi.Resource[] = [];
  /** @internal */
  readonly grants: Grants;

  constructor(name: string, args: OrderedTopicArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    const { resolved, isRow, sharedWith } = planTopic(name, args, opts);
    super("reliable-pubsub:index:OrderedTopic", name, {}, opts);
    this.plan = resolved;
    this.shared = sharedWith(this);

    const schema = declareSchema(this, resolved, this.shared);
    this.topic = declareTopic(this, resolved, topicFields(resolved), this.shared, schema);
    this.grants = Grants.onTopic(this, resolved, this.topic);

    // Messaging grants these itself, once it has declared the subscriptions.
    if (!isRow) this.grantPublish(this.shared.outputs.members(resolved.publishers, resolved.publisherValues));
    this.registerOutputs({});
  }

  /** Lets members publish, once the subscriptions declared so far exist. Asking twice makes one grant. */
  grantPublish<G extends Grantees>(members: G): Granted<G> {
    return this.grants.add(ROLES.publish, members, [...this.readers]);
  }
}
