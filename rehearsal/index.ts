// Deploys what a stack or a plan declares into a sandbox of its own, and takes every subscription down its failure path.
import { groupBy } from "../model/group-by";
import { findingsIn } from "../model/judge";
import { attributesThatPass } from "../model/matching-attributes";
import { shortName } from "../model/paths";
import { unknownsIn, type UnknownValue } from "../model/read/unknowns";
import type { Subscription } from "../model/topology";
import { replaceUnknowns } from "../model/unknown";
import { topologyIn, type Reading } from "../review/program";
import { startSandbox, type Inventory } from "../sandbox";
import { DAY } from "../text/duration";
import { UsageError } from "../text/errors";
import { nearest } from "../text/suggest";
import { cannotTell, failed, notApplicable, type Cell, type Column } from "./cells";
import { deploy } from "./deploy";
import type { LeftOut } from "./deploy/requests";
import { isStandIn, shownName } from "./deploy/stand-ins";
import { Doubts } from "./doubts";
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

const LEFT_OUT = cannotTell("left out", "the sandbox did not take this subscription");

export interface Rehearsal {
  /** What the program created in the sandbox. */
  readonly inventory: Inventory;
  readonly mockedOnly: readonly string[];
  /** What only a deployment can tell. */
  readonly standIns: readonly UnknownValue[];
  readonly unseen: readonly string[];
  /** Of a plan: what the sandbox did not take, and each value that Google would refuse, which fails the rehearsal. */
  readonly leftOut: readonly LeftOut[];
  readonly refused: readonly string[];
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

    const { deployment } = stage;
    const doubts = new Doubts(reading, deployment);
    const cellOf = (subject: Subject, column: Column): Cell =>
      doubts.weigh(subject.cells[column] ?? whyNotPlayed(subject, column), column, subject);
    return {
      rows: [
        ...chosen.map((subject) => rowOf(subject.intended, (column) => cellOf(subject, column))),
        ...deployment.notDeployed.map((subscription) => rowOf(subscription, () => LEFT_OUT)),
      ],
      refused: reading.plan ? refusalsIn(reading) : [],
      leftOut: deployment.leftOut,
      mockedOnly: deployment.mockedOnly,
      inventory: stage.inventory,
      standIns: unknownsIn(reading.declared),
      unseen: reading.unseen,
    };
  } finally {
    await stage?.close();
    await sandbox.close();
  }
}

export function passes({ rows, refused }: Rehearsal, strict = false): boolean {
  const fails = ({ status }: Cell): boolean => status === "failed" || (strict && status === "cannot-tell");
  return refused.length === 0 && !rows.some(({ cells }) => Object.values(cells).some(fails));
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

function rowOf(subscription: Subscription, cell: (column: Column) => Cell): Rehearsal["rows"][number] {
  const cells = {
    order: cell("order"),
    deadLetter: cell("deadLetter"),
    depthAlert: cell("depthAlert"),
    ageAlert: cell("ageAlert"),
    replay: cell("replay"),
    recovery: cell("recovery"),
  };
  return { subscription: shownName(subscription), cells };
}

function refusalsIn(reading: Reading): string[] {
  return findingsIn(topologyIn(reading), reading.plan)
    .filter(({ code }) => code === "refused")
    .map(({ resource, fix }) => replaceUnknowns(`${shortName(resource)}: ${fix}`, () => "…"));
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
