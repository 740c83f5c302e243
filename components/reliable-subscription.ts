import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import { SECRET } from "../model/unknown";
import type { Source, SubscriptionPlan } from "../table/plan";
import { clientSettings, type ClientSettings } from "../table/expand/client-settings";
import { ROLES } from "../table/expand/project";
import type { ReliableSubscriptionArgs } from "./args/components";
import { DeadLetterQueue } from "./dead-letter-queue";
import { OrderedTopic } from "./ordered-topic";
import { planSubscription } from "./planning";
import { secretFrom } from "./planning/config";
import type { Outputs } from "./planning/outputs";
import { onceInEffect } from "./resources/grant-delay";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareAlerts } from "./resources/monitoring";
import { declareSubscription } from "./resources/pubsub";

/** A subscription called `name`, with its retries, its whole dead-letter path and its alerts. */
export class ReliableSubscription extends pulumi.ComponentResource {
  readonly subscription: pubsub.Subscription;
  /** The queue that it was given, or else its own. Undefined with `deadLetter: false`, or a queue owned elsewhere. */
  readonly deadLetterQueue?: DeadLetterQueue;
  readonly settings: pulumi.Output<ClientSettings>;
  /** The arguments, checked and with every default filled in. */
  readonly plan: SubscriptionPlan;
  /** @internal */
  readonly grants: Grants;

  constructor(name: string, args: ReliableSubscriptionArgs, opts?: pulumi.ComponentResourceOptions) {
    const source = args.topic instanceof OrderedTopic ? args.topic : undefined;
    const { plan, sharedWith } = planSubscription(name, args, opts, source);
    super("reliable-pubsub:index:ReliableSubscription", name, {}, opts);
    this.plan = plan;
    const shared = sharedWith(this);
    const { agent, outputs } = shared;

    const queue =
      args.deadLetterQueue ??
      (plan.deadLetter?.drain ? new DeadLetterQueue(plan.deadLetter.topic, {}, { parent: this }) : undefined);
    this.deadLetterQueue = queue;
    const { row, consumer, poisonHint, runbookUrl } = plan;
    queue?.sources.push(outputs.reveal<Source>({ row, name, consumer, poisonHint, runbookUrl }));
    const topic = source?.topic.id ?? (plan.copiesDeadLetters && (args.topic as pulumi.Input<string>));
    const waitsFor = onceInEffect(name, this, agent.grantDelivery(plan), [...agent.ready, ...(queue?.ready ?? [])]);
    this.subscription = declareSubscription(this, plan, shared, { topic, queue: queue?.topic.id }, waitsFor);
    this.grants = Grants.onSubscription(this, plan, this.subscription);

    // Google forwards nothing unless its agent may also ack here.
    const forwarding = plan.deadLetter && this.grants.addAgent(ROLES.consume, agent.member);
    source?.readers.push(forwarding ?? this.subscription);
    this.grantConsume(outputs.members(plan.subscribers, plan.subscriberValues));
    declareAlerts(this, plan, [plan], shared);
    this.settings = this.subscription.id.apply(() => outputOf(plan, outputs));
    this.registerOutputs({});
  }

  /** Lets members pull, and publish to the dead-letter topic. Asking twice makes one grant. */
  grantConsume<G extends Grantees>(members: G): Granted<G> {
    this.deadLetterQueue?.grantPublish(members);
    return this.grants.add(ROLES.consume, members);
  }
}

/** The default audience is the push URL, so a secret URL makes the whole output a secret. */
function outputOf(plan: SubscriptionPlan, outputs: Outputs): pulumi.Output<ClientSettings> {
  const planned = clientSettings(plan);
  const settings = outputs.reveal<ClientSettings>(planned);
  const secretKey = planned.verify?.audience === SECRET && plan.push?.secretFrom;
  if (!secretKey || !settings.verify) return pulumi.output(settings);
  return pulumi.output({ ...settings, verify: { ...settings.verify, audience: secretFrom(secretKey) } });
}
