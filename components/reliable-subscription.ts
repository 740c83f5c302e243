import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import {
  alertSourceOf,
  asPublic,
  type Public,
  type ResolvedQueue,
  type ResolvedSubscription,
  type Source,
} from "../model/resolved";
import { SECRET } from "../model/unknown";
import { clientSettings, type ClientSettings } from "../table/expand/client-settings";
import { grantsOf, schemaGrants } from "../table/expand/grants";
import { ROLES } from "../table/expand/project";
import { standaloneSubscription, type StandaloneInput } from "../table/resolve/standalone";
import type { SubscriptionRowArgs } from "./args/rows";
import type { StandaloneArgs } from "./args/table";
import { DeadLetterQueue } from "./dead-letter-queue";
import { secretFrom } from "./inputs/config";
import type { Outputs } from "./inputs/outputs";
import { prepareAlone, Prepared } from "./inputs/prepare";
import { OrderedTopic } from "./ordered-topic";
import { onceInEffect } from "./resources/grant-delay";
import { Grants, type Granted, type Grantees } from "./resources/grants";
import { declareAlerts } from "./resources/monitoring";
import { declareSubscription } from "./resources/pubsub";

export interface ReliableSubscriptionArgs extends StandaloneArgs, SubscriptionRowArgs {
  /** The topic, or the name or path of one declared elsewhere. A change replaces the subscription. */
  readonly topic: OrderedTopic | pulumi.Input<string>;
  /** A queue to share with other subscriptions. Default: its own. */
  readonly deadLetterQueue?: DeadLetterQueue;
}

/** A resolved row, and the components that it is attached to. */
interface Parts {
  readonly row: ResolvedSubscription;
  /** What declares its topic, if this program does. That is a queue for a copy of dead letters. */
  readonly source?: OrderedTopic | DeadLetterQueue;
  /** A queue that is declared already. */
  readonly queue?: DeadLetterQueue;
  /** A queue that the subscription declares itself. */
  readonly ownQueue?: ResolvedQueue;
}

/** A subscription called `name`, with its retries, its whole dead-letter path and its alerts. */
export class ReliableSubscription extends pulumi.ComponentResource {
  readonly subscription: pubsub.Subscription;
  /** The queue that it was given, or else its own. Undefined with `deadLetter: false`, or a queue owned elsewhere. */
  readonly deadLetterQueue?: DeadLetterQueue;
  readonly settings: pulumi.Output<ClientSettings>;
  /** The arguments, checked and with every default filled in. */
  readonly plan: Public<ResolvedSubscription>;
  /** @internal */
  readonly grants: Grants;
  private readonly schemaGrants?: Grants;

  constructor(name: string, args: ReliableSubscriptionArgs | Prepared<Parts>, opts?: pulumi.ComponentResourceOptions) {
    const { parts, sharedFor } = args instanceof Prepared ? args : prepare(name, args, opts);
    super("reliable-pubsub:index:ReliableSubscription", name, {}, opts);
    const { row, source, ownQueue } = parts;
    this.plan = asPublic(row);
    const shared = sharedFor(this);
    const { access, outputs } = shared;
    const topic = source instanceof OrderedTopic ? source : undefined;
    const wanted = [...grantsOf(row), ...schemaGrants(row, topic?.row)];

    const queue = ownQueue
      ? new DeadLetterQueue(ownQueue.name, new Prepared(ownQueue, () => shared), { parent: this })
      : parts.queue;
    this.deadLetterQueue = queue;
    queue?.sources.push(outputs.reveal<Source>(alertSourceOf(row)));

    const waitsFor = onceInEffect(name, this, access.grantOutside(wanted), [...access.ready, ...(queue?.ready ?? [])]);
    const links = { topic: source?.topic.id, queue: queue?.topic.id };
    this.subscription = declareSubscription(this, row, shared, links, waitsFor);

    this.grants = Grants.onSubscription(this, row, this.subscription);
    const agentMayAck = access.grantOn(this.grants, wanted);
    if (queue) access.grantOn(queue.topicGrants, wanted);
    this.schemaGrants = topic?.schemaGrants;
    if (this.schemaGrants) access.grantOn(this.schemaGrants, wanted);
    topic?.grants.publishersWaitFor(this.subscription, ...agentMayAck);

    declareAlerts(this, row, [row], shared);
    this.settings = this.subscription.id.apply(() => outputOf(row, topic, outputs));
    this.registerOutputs({});
  }

  /** Lets members pull, publish to the dead-letter topic, and read a binary Avro schema. Asking twice makes one grant. */
  grantConsume<G extends Grantees>(members: G): Granted<G> {
    this.deadLetterQueue?.grantPublish(members);
    this.schemaGrants?.add(ROLES.view, members);
    return this.grants.add(ROLES.consume, members);
  }
}

function prepare(
  name: string,
  args: ReliableSubscriptionArgs,
  opts?: pulumi.ComponentResourceOptions,
): Prepared<Parts> {
  const { deadLetterQueue: queue, topic, ...rest } = args;
  if (queue && !queue.row) {
    const fix = "pass a DeadLetterQueue, or write another topic's path in deadLetter.topic";
    throw new pulumi.RunError(`${name}.deadLetterQueue: ${fix}`);
  }
  const source = topic instanceof OrderedTopic ? topic : undefined;
  const keys = { ...rest, project: rest.project ?? source?.row.project, topic: source ? undefined : topic };
  const resolve = (input: StandaloneInput) => {
    const resolution = standaloneSubscription(input, source?.row, queue?.row);
    const [ownQueue] = resolution.resolved.queues;
    return { ...resolution, parts: { row: resolution.parts, source, queue, ownQueue } };
  };
  return prepareAlone(name, keys, opts, resolve, source?.shared);
}

/** The default audience is the push URL, so a secret URL makes the whole output a secret. */
function outputOf(
  row: ResolvedSubscription,
  topic: OrderedTopic | undefined,
  outputs: Outputs,
): pulumi.Output<ClientSettings> {
  const marked = clientSettings(row, topic?.row);
  const settings = outputs.reveal<ClientSettings>(marked);
  const secretKey = marked.verify?.audience === SECRET && row.push?.secretFrom;
  if (!secretKey || !settings.verify) return pulumi.output(settings);
  return pulumi.output({ ...settings, verify: { ...settings.verify, audience: secretFrom(secretKey) } });
}
