// What keeps a queue's dead letters, for the rules that follow one.
import { someOf } from "../../../text/printable";
import { commandLine } from "../../../text/shell-quote";
import type { NonEmpty } from "../../group-by";
import { freeName, projectOf, shortName, subscriptionPath } from "../../paths";
import type { Subscription } from "../../topology";
import { isUnknown, isUnseen, type Answer, type Unseen } from "../../unknown";
import type { Context, Queue } from "./context";
import { notInThePlan } from "./doubts";
import { NEVER_EXPIRE, REDEPLOY } from "./fixes";
import type { Verdict } from "./rule";

export type Drainage =
  | { readonly state: "kept"; readonly drains: NonEmpty<Subscription> }
  | { readonly state: "read by a trigger" }
  | { readonly state: "only filtered"; readonly drains: readonly Subscription[] }
  | { readonly state: "no subscription" | "no topic" }
  | { readonly state: "unreadable"; readonly why: Unseen }
  | { readonly state: "not known yet"; readonly candidate: string };

const keepsAll = (drain: Answer<Subscription>): drain is Subscription => !isUnseen(drain) && !drain.filter;

export function drainageOf({ path }: Queue, context: Context): Drainage {
  const readers = readersOf(path, context);
  if (!readers) return { state: "no topic" };
  const [drain, ...others] = readers.filter(keepsAll);
  if (drain) return { state: "kept", drains: [drain, ...others] };
  const triggersOn = (topic: string) => context.neighbours.get(topic)?.filter(({ does }) => does === "reads") ?? [];
  if (triggersOn(path).length > 0) return { state: "read by a trigger" };
  const why = readers.find(isUnseen);
  if (why) return { state: "unreadable", why };
  const isOpen = (topic: string): boolean => isUnknown(topic) && !context.topics.has(topic);
  const candidate =
    context.undecided.find(({ topic }) => topic === path || isOpen(topic))?.name ??
    [...context.neighbours.keys()].filter(isOpen).flatMap(triggersOn)[0]?.declaration.name;
  if (candidate) return { state: "not known yet", candidate };
  const drains = readers.filter((each): each is Subscription => !isUnseen(each));
  return drains.length > 0 ? { state: "only filtered", drains } : { state: "no subscription" };
}

/** Undefined if the topic does not exist. Other projects are asked only if this one has no drain that keeps everything. */
function readersOf(topic: string, context: Context): readonly Answer<Subscription>[] | undefined {
  const own = context.readers.get(topic) ?? [];
  if (own.some(keepsAll)) return own;
  const paths = context.facts.subscriptionsOf(topic);
  if (isUnseen(paths)) return paths.status === 404 ? undefined : [paths];
  return paths
    .map((path) => context.subscriptions.get(path) ?? context.facts.subscription(path))
    .filter((reader) => isUnseen(reader) || !reader.detached);
}

export function sourceNames({ sources }: Queue): string {
  return someOf(sources.map(({ name }) => name)) || "its publishers";
}

/** `cause` ends where the names of the queue's sources follow. */
export function needsADrain(code: string, cause: string, queue: Queue, context: Context): Verdict {
  const { topics, subscriptions, tool } = context;
  const fate = topics.get(queue.path)?.retention ? "last only as long as the topic's retention" : "vanish";
  const pathOf = (name: string): string => subscriptionPath(projectOf(queue.path), name);
  const drain = pathOf(freeName(`${shortName(queue.path)}-sub`, (name) => subscriptions.has(pathOf(name))));
  const flags = [`--topic=${queue.path}`, "--message-retention-duration=31d", "--expiration-period=never"];
  const message = `${cause} ${sourceNames(queue)} ${context.mayLack ? "may " : ""}${fate}.`;
  if (tool && context.mayLack)
    return notInThePlan(
      { message, fix: ADD_A_DRAIN[tool] },
      "drains that keep every dead letter",
      code,
      queue.path,
      context,
    );
  return {
    message,
    fix: "Add a drain without a filter.",
    command: commandLine("gcloud", "pubsub", "subscriptions", "create", drain, ...flags),
  };
}

export const ADD_A_DRAIN = {
  table: REDEPLOY,
  terraform: `Add a google_pubsub_subscription on it, with no filter and with ${NEVER_EXPIRE.terraform}.`,
  pulumi: `Add a gcp.pubsub.Subscription on it, with no filter and with ${NEVER_EXPIRE.pulumi}.`,
};
