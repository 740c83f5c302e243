import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { ResolvedSubscription, Source } from "../model/resolved";
import { SECRET } from "../model/unknown";
import { clientSettings, type ClientSettings } from "../table/expand/client-settings";
import { ROLES } from "../table/expand/project";
import type { ReliableSubscriptionArgs } from "./args/components";
import { DeadLetterQueue } from "./dead-letter-queue";
import { planSubscription } from "./inputs";
import { secretFrom } from "./inputs/config";
import type { Outputs } from "./inputs/outputs";
import { OrderedTopic } from "./ordered-topic";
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
  readonly plan: ResolvedSubscription;
  /** @internal */
  readonly grants: Grants;

  constructor(name: string, args: ReliableSubscriptionArgs, opts?: pulumi.ComponentResourceOptions) {
    const source = args.topic instanceof OrderedTopic ? args.topic : undefined;
    const { resolved, sharedWith } = planSubscription(name, args, opts, source);
    super("reliable-pubsub:index:ReliableSubscription", name, {}, opts);
    this.plan = resolved;
    const shared = sharedWith(this);
    const { agent, outputs } = shared;

    const queue =
      args.deadLetterQueue ??
      (resolved.deadLetter?.drain ? new DeadLetterQueue(resolved.deadLetter.topic, {}, { parent: this }) : undefined);
    this.deadLetterQueue = queue;
    const { row, consumer, poisonHint, runbookUrl } = resolved;
    queue?.sources.push(outputs.reveal<Source>({ row, name, consumer, poisonHint, runbookUrl }));
    const topic = source?.topic.id ?? (resolved.copiesDeadLetters && (args.topic as pulumi.Input<string>));
    const waitsFor = onceInEffect(name, this, agent.grantDelivery(resolved), [...agent.ready, ...(queue?.ready ?? [])]);
    this.subscription = declareSubscription(this, resolved, shared, { topic, queue: queue?.topic.id }, waitsFor);
    this.grants = Grants.onSubscription(this, resolved, this.subscription);

    // Google forwards nothing unless its agent may also ack here.
    const forwarding = resolved.deadLetter && this.grants.addAgent(ROLES.consume, agent.member);
    source?.readers.push(forwarding ?? this.subscription);
    this.grantConsume(outputs.members(resolved.subscribers, resolved.subscriberValues));
    declareAlerts(this, resolved, [resolved], shared);
    this.settings = this.subscription.id.apply(() => outputOf(resolved, outputs));
    this.registerOutputs({});
  }

  /** Lets members pull, and publish to the dead-letter topic. Asking twice makes one grant. */
  grantConsume<G extends Grantees>(members: G): Granted<G> {
    this.deadLetterQueue?.grantPublish(members);
    return this.grants.add(ROLES.consume, members);
  }
}

/** The default audience is the push URL, so a secret URL makes the whole output a secret. */
function outputOf(resolved: ResolvedSubscription, outputs: Outputs): pulumi.Output<ClientSettings> {
  const planned = clientSettings(resolved);
  const settings = outputs.reveal<ClientSettings>(planned);
  const secretKey = planned.verify?.audience === SECRET && resolved.push?.secretFrom;
  if (!secretKey || !settings.verify) return pulumi.output(settings);
  return pulumi.output({ ...settings, verify: { ...settings.verify, audience: secretFrom(secretKey) } });
}
