// Deploys what a stack or a plan declares into a sandbox of its own, and takes every subscription down its failure path.
import { groupBy } from "../model/group-by";
import { findingsIn, type Finding } from "../model/judge";
import { attributesThatPass } from "../model/matching-attributes";
import { shortName } from "../model/paths";
import { unknownsIn, type UnknownValue } from "../model/read/unknowns";
import type { Topology } from "../model/topology";
import { topologyIn, type Reading } from "../review/program";
import { startSandbox, type Inventory } from "../sandbox";
import { DAY } from "../text/duration";
import { UsageError } from "../text/errors";
import { nearest } from "../text/suggest";
import { cannotTell, failed, notApplicable, type Cell, type Column } from "./cells";
import { deploy } from "./deploy";
import { isStandIn } from "./deploy/stand-ins";
import { eventsArriveInOrder } from "./scenes/order";
import { poisonReachesTheDrain } from "./scenes/poison";
import { alertsClose } from "./scenes/recovery";
import { replayReachesOneSubscription } from "./scenes/replay";
import { stoppedConsumerAlerts } from "./scenes/stopped-consumer";
import { isPlayable, Stage, type PlayableSubject, type Subject } from "./stage";

const SCENES = [
  { title: "publishing in order", play: eventsArriveInOrder },
  { title: "stopping the consumers", play: stoppedConsumerAlerts },
  { title: "sending poison", play: poisonReachesTheDrain },
  { title: "replaying", play: replayReachesOneSubscription },
];

export interface Rehearsal {
  /** What the program created in the sandbox. */
  readonly inventory: Inventory;
  readonly mockedOnly: readonly string[];
  /** What only a deployment can tell. */
  readonly standIns: readonly UnknownValue[];
  readonly unseen: readonly string[];
  readonly rows: readonly { readonly subscription: string; readonly cells: Record<Column, Cell> }[];
}

type OnProgress = (done: number, total: number, title: string) => void;

/** With `only`, the other subscriptions are deployed and not played, since a replay must still pass them by. */
export async function rehearse(
  reading: Reading,
  onProgress: OnProgress = () => {},
  only?: readonly string[],
): Promise<Rehearsal> {
  const sandbox = await startSandbox();
  let stage: Stage | undefined;
  try {
    onProgress(0, SCENES.length + 2, "deploying");
    stage = await Stage.connect(sandbox, await deploy(reading, sandbox), reading.tables);
    await stage.open();
    const chosen = only ? choose(stage.subjects, only) : stage.subjects;
    await play(chosen.filter(isPlayable), stage, onProgress);

    const hasFailedToForward = chosen.some(({ cells }) => cells.deadLetter?.status === "failed");
    const doubts = {
      transformed: pathsWithTransforms(stage.deployment.topology),
      forwarding: hasFailedToForward ? findingsIn(topologyIn(reading)).filter(isDoubtOfForwarding) : [],
    };
    return {
      rows: chosen.map((subject) => ({ subscription: subject.intended.name, cells: allCells(subject, doubts) })),
      mockedOnly: stage.deployment.mockedOnly,
      inventory: stage.inventory,
      standIns: unknownsIn(reading.declared),
      unseen: reading.unseen,
    };
  } finally {
    await stage?.close();
    await sandbox.close();
  }
}

export function passes({ rows }: Rehearsal, strict = false): boolean {
  const fails = ({ status }: Cell): boolean => status === "failed" || (strict && status === "cannot-tell");
  return !rows.some(({ cells }) => Object.values(cells).some(fails));
}

/** A subscription may be named by its row, or by its physical name. */
function choose(subjects: readonly Subject[], only: readonly string[]): Subject[] {
  const namesOf = ({ intended: { name, row } }: Subject): string[] =>
    row ? [name, row.keys[0].replace("subscriptions.", "")] : [name];
  const known = subjects.flatMap(namesOf);
  const unknown = only.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const meant = nearest(unknown, known) ?? known[0];
    const hint = meant ? `did you mean ${meant}?` : "none is declared";
    throw new UsageError(`--only: there is no subscription ${unknown}; ${hint}`);
  }
  return subjects.filter((subject) => namesOf(subject).some((name) => only.includes(name)));
}

async function play(subjects: readonly PlayableSubject[], stage: Stage, onProgress: OnProgress): Promise<void> {
  const turns = [...groupBy(subjects, paceOf).values()].flatMap((group) => SCENES.map((scene) => ({ group, scene })));
  const total = turns.length + 2;
  for (const [index, { group, scene }] of turns.entries()) {
    onProgress(index + 1, total, scene.title);
    await stage.catchUp(group);
    await scene.play(group, stage);
  }
  onProgress(total - 1, total, "waiting for the alerts to close");
  await alertsClose(subjects, stage);
}

/**
 * Subjects that play together share one clock, and so wait for the slowest. That could outlast a brief retention, so a
 * subject with one plays only with those that take as long as it does.
 */
function paceOf({ intended, drain, depthAlert }: Subject): string {
  const isBrief = Math.min(intended.retention, drain?.retention ?? Infinity) < 2 * DAY;
  return isBrief
    ? JSON.stringify([intended.retry, intended.deadLetter?.maxAttempts, depthAlert?.above, depthAlert?.for])
    : "";
}

/** What can make an observation in the sandbox worthless. */
interface Doubts {
  /** The topics and subscriptions with a transform, which the sandbox does not run. */
  readonly transformed: ReadonlySet<string>;
  /** Where a grant or a drain may exist outside what was declared. */
  readonly forwarding: readonly Finding[];
}

function pathsWithTransforms({ topics, subscriptions }: Topology): Set<string> {
  const transformed = [...topics, ...subscriptions].filter(({ transforms }) =>
    transforms?.some(({ disabled }) => !disabled),
  );
  return new Set(transformed.map(({ path }) => path));
}

function isDoubtOfForwarding({ severity, code }: Finding): boolean {
  return severity === "unknown" && (code === "missing-grant" || code === "no-drain");
}

function allCells(subject: Subject, doubts: Doubts): Record<Column, Cell> {
  const cell = (column: Column): Cell =>
    withDoubts(subject.cells[column] ?? whyNotPlayed(subject, column), column, subject, doubts);
  return {
    order: cell("order"),
    deadLetter: cell("deadLetter"),
    depthAlert: cell("depthAlert"),
    ageAlert: cell("ageAlert"),
    replay: cell("replay"),
    recovery: cell("recovery"),
  };
}

function whyNotPlayed({ intended, movingTo, rowFilter, attributes, consumer }: Subject, column: Column): Cell {
  if (movingTo) return notApplicable("moving", `${movingTo} takes over from it, and is played in its place`);
  if (!attributes && attributesThatPass(rowFilter))
    return notApplicable("filter", "the row's filter needs an attribute that no publisher can set");
  if (!attributes && column === "order") return failed("nothing passes", "no message can match the row's filter");
  if (!attributes) return notApplicable("not reached", "no message can match the row's filter");
  if (!consumer)
    return notApplicable("export", "the sandbox only counts what an export is given, so it cannot fail there");
  if (!intended.deadLetter)
    return notApplicable("no queue", intended.row ? "deadLetter is switched off" : "it has no dead-letter policy");
  if (isStandIn(intended.deadLetter.topic))
    return cannotTell("unknown queue", "its dead-letter topic is not known yet; rehearse again once it exists");
  return notApplicable(
    "queue elsewhere",
    "its dead-letter topic is not declared here; `audit` and `dlq drill` test it",
  );
}

function withDoubts(cell: Cell, column: Column, { intended, drain }: Subject, doubts: Doubts): Cell {
  // A row declares its own grants and drain, so only a plain subscription can have them elsewhere.
  if (cell.status === "failed" && column === "deadLetter" && !intended.row) {
    const doubt = doubts.forwarding.find(({ resource }) =>
      [intended.path, intended.deadLetter?.topic].includes(resource),
    );
    return doubt ? cannotTell("not known", doubt.message) : cell;
  }
  if (cell.status !== "passed" || column === "recovery") return cell;
  const reachesTheDrain = column === "deadLetter" || column === "depthAlert" || column === "replay";
  const route = [intended.topic, intended.path, ...(reachesTheDrain && drain ? [drain.topic, drain.path] : [])];
  const transformer = route.find((path) => doubts.transformed.has(path));
  if (!transformer) return cell;
  const detail = `it passed without the transform of ${shortName(transformer)}, which the sandbox does not run, and which could drop or change a message`;
  return cannotTell("transform", detail);
}
