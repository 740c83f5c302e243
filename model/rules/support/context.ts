// The resources under judgement, indexed for the rules.
import type { Maybe } from "../../alerts/selectors";
import { AlertIndex } from "../../alerts/watchers";
import { groupBy, type NonEmpty } from "../../group-by";
import { shortName } from "../../paths";
import { jobInputsIn, neighboursIn, type Neighbour } from "../../read/neighbours";
import {
  byPath,
  byQueue,
  queueOf,
  type Declared,
  type Grant,
  type Schema,
  type Subscription,
  type Topic,
  type Tool,
  type Topology,
} from "../../topology";
import { isUnknown } from "../../unknown";
import type { Facts } from "./facts";

/** A dead-letter topic, and the subscriptions that forward to it. */
export interface Queue {
  readonly path: string;
  /** Empty where a job or a service publishes its own failures. */
  readonly sources: readonly Subscription[];
}

/** What the rules need to know of a plan, beside its resources. */
export interface PlanScope {
  /** The tool that made it. */
  readonly tool?: Tool;
  /** Its user says that nothing else makes a subscription or a grant. */
  readonly isComplete?: boolean;
  /** The addresses of its resources that run a script. */
  readonly scripts?: readonly string[];
}

/** With the value `drain`, this label says that a subscription keeps dead letters. */
const ROLE_LABEL = "pubsub-role";
const NAME_OF_A_QUEUE = /dead[-_.]?letters?|(^|[-_.])dlq($|[-_.])/i;

/** What is to be judged. */
export interface Judged extends PlanScope {
  readonly topics: readonly Topic[];
  readonly subscriptions: readonly Subscription[];
  readonly schemas?: readonly Schema[];
  readonly others?: readonly Declared[];
  /** For a live project: what its stack declares. */
  readonly intended?: Topology;
}

export class Context {
  /** By path. */
  readonly topics: ReadonlyMap<string, Topic>;
  /** By path. */
  readonly subscriptions: ReadonlyMap<string, Subscription>;
  readonly schemas: readonly Schema[];
  readonly tool?: Tool;
  /** True for a plan, since another root or a script may supply what it lacks. */
  readonly mayLack: boolean;
  readonly scripts: readonly string[];
  /** Functions, sinks and jobs, by the path of the topic that they use. */
  readonly neighbours: ReadonlyMap<string, readonly Neighbour[]>;
  /** The paths of the subscriptions that Dataflow jobs read. */
  readonly jobInputs: ReadonlySet<string>;
  readonly queues: readonly Queue[];
  /** Subscriptions by the path of the topic that they read. */
  readonly readers: ReadonlyMap<string, readonly Subscription[]>;
  /** Subscriptions by the path of the dead-letter topic that they forward to. */
  readonly sources: ReadonlyMap<string, NonEmpty<Subscription>>;
  /** The subscriptions whose topic or filter is not known yet. */
  readonly undecided: readonly Subscription[];
  /** The subscriptions whose dead letters lead back to their own topic. */
  readonly looping: ReadonlySet<Subscription>;
  /** What the stack declares, which is nothing without `audit --stack`. */
  readonly intended: {
    /** By path. */
    readonly resources: ReadonlyMap<string, Topic | Subscription>;
    /** By the path of their target. */
    readonly grants: ReadonlyMap<string, readonly Grant[]>;
    readonly alerts: AlertIndex;
  };
  /** The paths of the topics whose subscriptions are drains. */
  private readonly drained: Set<string>;
  private readonly hasUnknownQueue: boolean;

  constructor(
    { topics, subscriptions, schemas = [], others = [], tool, isComplete, scripts = [], intended }: Judged,
    readonly facts: Facts,
  ) {
    this.topics = byPath(topics);
    this.subscriptions = byPath(subscriptions);
    this.schemas = schemas;
    this.tool = tool;
    this.mayLack = tool !== undefined && !isComplete;
    this.scripts = scripts;
    const neighbours = neighboursIn(others);
    this.neighbours = groupBy(neighbours, ({ topic }) => topic);
    this.jobInputs = new Set(jobInputsIn(others));
    const attached = subscriptions.filter(({ detached }) => !detached);
    this.readers = groupBy(attached, ({ topic }) => topic);
    this.sources = byQueue(subscriptions);
    this.undecided = subscriptions.filter(({ unknown }) => unknown.topic ?? unknown.filter);
    this.looping = new Set(attached.filter((each) => this.loopsBack(each)));
    this.intended = {
      resources: byPath<Topic | Subscription>(intended ? [...intended.topics, ...intended.subscriptions] : []),
      grants: groupBy(intended?.grants ?? [], ({ resource }) => resource),
      alerts: new AlertIndex(intended?.alertPolicies ?? []),
    };

    const queuePaths = new Set([
      ...this.sources.keys(),
      ...neighbours.filter(({ does }) => does === "dead-letters").map(({ topic }) => topic),
      ...attached.filter(saysItIsADrain).map(({ topic }) => topic),
    ]);
    this.queues = [...queuePaths]
      .map((path) => ({ path, sources: this.sources.get(path) ?? [] }))
      // A job whose parameters are not known may have no queue at all.
      .filter(({ path, sources }) => sources.length > 0 || !isUnknown(path) || this.topics.has(path));
    const intendedQueues = intended?.topics.filter(({ row }) => row?.role === "dead-letter topic") ?? [];
    this.drained = new Set([...queuePaths, ...intendedQueues.map(({ path }) => path)]);
    // Dead letters do not end on a topic that is part of a loop, so its subscriptions are no drains.
    for (const each of this.looping) if (queueOf(each)) this.drained.delete(each.topic);
    this.hasUnknownQueue =
      subscriptions.some(({ unknown }) => unknown.deadLetter) ||
      [...this.drained].some((path) => isUnknown(path) && !this.topics.has(path));
  }

  /** A drain reads a dead-letter topic, and forwards nowhere. */
  isDrain({ topic, deadLetter, unknown }: Subscription): Maybe {
    if (deadLetter) return false;
    if (this.drained.has(topic)) return true;
    const mayReadAQueue = unknown.topic && !this.topics.has(topic) && this.drained.size > 0;
    return this.hasUnknownQueue || mayReadAQueue ? undefined : false;
  }

  private loopsBack({ topic, deadLetter }: Subscription): boolean {
    if (!deadLetter) return false;
    if (!this.sources.has(topic)) return deadLetter.topic === topic;
    const reached = new Set([deadLetter.topic]);
    for (const next of reached) {
      for (const reader of this.readers.get(next) ?? []) if (reader.deadLetter) reached.add(reader.deadLetter.topic);
    }
    return reached.has(topic);
  }
}

/** No policy leads to a topic to which a service publishes its own failures, so a label or the topic's name must tell. */
function saysItIsADrain({ labels, topic, deadLetter, unknown, row }: Subscription): boolean {
  if (deadLetter || unknown.deadLetter || row) return false;
  return labels[ROLE_LABEL] === "drain" || (!isUnknown(topic) && NAME_OF_A_QUEUE.test(shortName(topic)));
}
