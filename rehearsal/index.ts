import { getHeapStatistics } from "node:v8";
import { groupBy } from "../model/group-by";
import { attributesThatPass } from "../model/matching-attributes";
import { shortName } from "../model/paths";
import { unknownsIn, type UnknownValue } from "../model/read/unknowns";
import { findingsIn } from "../model/rules";
import type { Finding } from "../model/rules/finding";
import { byPath, type Resource, type Subscription, type Topic } from "../model/topology";
import { topologyIn, type Reading } from "../review/program";
import { startSandbox, type Inventory } from "../sandbox";
import { DAY } from "../text/duration";
import { UsageError } from "../text/errors";
import { nearest } from "../text/suggest";
import { deploy } from "./deploy";
import { isStandIn } from "./deploy/stand-ins";
import { eventsArriveInOrder } from "./scenes/order";
import { poisonReachesTheDrain } from "./scenes/poison";
import { alertsClose } from "./scenes/recovery";
import { replayReachesOneSubscription } from "./scenes/replay";
import { stoppedConsumerAlerts } from "./scenes/stopped-consumer";
import { CHECKS, failed, notApplicable, Stage, untold, type Cell, type Check, type LiveRow, type Row } from "./stage";

const SCENES: readonly [string, (rows: readonly LiveRow[], stage: Stage) => Promise<void>][] = [
  ["publishing in order", eventsArriveInOrder],
  ["stopping the consumers", stoppedConsumerAlerts],
  ["sending poison", poisonReachesTheDrain],
  ["replaying", replayReachesOneSubscription],
];

export interface Rehearsal {
  /** What the program created in the sandbox. */
  readonly inventory: Inventory;
  readonly mockedOnly: readonly string[];
  /** What only a deployment can tell. */
  readonly standIns: readonly UnknownValue[];
  readonly unseen: readonly string[];
  readonly rows: readonly { readonly subscription: string; readonly cells: Record<Check, Cell> }[];
}

export type Rehearsed = Pick<Reading, "declared" | "tables" | "unseen">;

/** Deploys what a stack declares into a sandbox of its own, and takes every row down its failure path. */
export async function rehearse(
  reading: Rehearsed,
  onStep: (done: number, total: number, step: string) => void = () => {},
  only?: readonly string[],
): Promise<Rehearsal> {
  refuseWhatCannotFit(reading);
  const sandbox = await startSandbox();
  let stage: Stage | undefined;
  try {
    onStep(0, SCENES.length + 2, "deploying");
    stage = await Stage.connect(sandbox, await deploy(reading, sandbox), reading.tables);
    await stage.open();
    const chosen = choose(stage.rows, only);
    const live = chosen.filter((row): row is LiveRow => Boolean(row.consumer && row.attributes));
    const steps = [...groupBy(live, pace).values()].flatMap((rows) =>
      SCENES.map(([step, scene]) => ({ rows, step, scene })),
    );
    for (const [index, { rows, step, scene }] of steps.entries()) {
      onStep(index + 1, steps.length + 2, step);
      await stage.catchUp(rows);
      await scene(rows, stage);
    }
    onStep(steps.length + 1, steps.length + 2, "waiting for the alerts to close");
    await alertsClose(live, stage);
    const { topology, mockedOnly } = stage.deployment;
    const transformed = byPath<Resource>([...topology.topics, ...topology.subscriptions].filter(hasTransforms));
    const hasFailed = chosen.some(({ cells }) => cells.deadLetter?.status === "failed");
    const doubts = hasFailed ? findingsIn(topologyIn(reading)).filter(isDoubtOfForwarding) : [];
    const rows = chosen.map((row) => ({ subscription: row.meant.name, cells: allCells(row, transformed, doubts) }));
    return {
      rows,
      mockedOnly,
      inventory: stage.inventory,
      standIns: unknownsIn(reading.declared),
      unseen: reading.unseen,
    };
  } finally {
    await stage?.close();
    await sandbox.close();
  }
}

/** Measured, with some to spare. A table's row has 14 resources. */
const BYTES_A_RESOURCE = 40_000;

function refuseWhatCannotFit({ declared }: Rehearsed): void {
  const [needed, limit] = [declared.length * BYTES_A_RESOURCE, getHeapStatistics().heap_size_limit].map((bytes) =>
    Math.ceil(bytes / 2 ** 20),
  );
  if (needed! <= limit!) return;
  const fix = `run it with NODE_OPTIONS=--max-old-space-size=${needed}, or split the stack`;
  throw new Error(`${declared.length} resources need about ${needed} MB, and Node has ${limit} MB; ${fix}`);
}

/** The others are deployed too, since a replay must pass them by. */
function choose(rows: readonly Row[], only: readonly string[] | undefined): readonly Row[] {
  const namesOf = ({ meant }: Row): string[] => [meant.name, meant.row?.keys[0]?.replace("subscriptions.", "") ?? ""];
  const known = rows.flatMap(namesOf);
  const unknown = only?.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const meant = nearest(unknown, known) ?? known[0];
    const hint = meant ? `did you mean ${meant}?` : "none is declared";
    throw new UsageError(`--only: there is no subscription ${unknown}; ${hint}`);
  }
  return only ? rows.filter((row) => namesOf(row).some((name) => only.includes(name))) : rows;
}

function isDoubtOfForwarding({ severity, code }: Finding): boolean {
  return severity === "unknown" && (code === "missing-grant" || code === "no-drain");
}

/** Rows share one clock, so each waits for the slowest. One that keeps messages only briefly goes with its like. */
function pace({ meant, drain, depthAlert }: Row): string {
  const brief = Math.min(meant.retention, drain?.retention ?? Infinity) < 2 * DAY;
  return brief ? JSON.stringify([meant.retry, meant.deadLetter?.maxAttempts, depthAlert?.above, depthAlert?.for]) : "";
}

function hasTransforms({ transforms = [] }: Topic | Subscription): boolean {
  return transforms.some(({ disabled }) => !disabled);
}

function allCells(
  row: Row,
  transformed: ReadonlyMap<string, Resource>,
  doubts: readonly Finding[],
): Record<Check, Cell> {
  const { meant, drain, rowFilter, cells, attributes, consumer } = row;
  const unplayed = (check: Check): Cell => {
    if (row.movingTo) return notApplicable("moving", `${row.movingTo} takes over from it, and is played in its place`);
    if (!attributes && attributesThatPass(rowFilter))
      return notApplicable("filter", "the row's filter needs an attribute that no publisher can set");
    if (!attributes && check === "order") return failed("nothing passes", "no message can match the row's filter");
    if (!attributes) return notApplicable("not reached", "no message can match the row's filter");
    if (!consumer)
      return notApplicable("export", "the sandbox only counts what an export is given, so it cannot fail there");
    if (isStandIn(meant.deadLetter?.topic ?? ""))
      return untold("unknown queue", "its dead-letter topic is not known yet; rehearse again once it exists");
    if (meant.deadLetter)
      return notApplicable(
        "queue elsewhere",
        "its dead-letter topic is not declared here; `audit` and `dlq drill` test it",
      );
    return notApplicable("no queue", meant.row ? "deadLetter is switched off" : "it has no dead-letter policy");
  };
  const judged = (check: Check): Cell => {
    const cell = cells[check] ?? unplayed(check);
    const doubt = doubts.find(({ resource }) => resource === meant.path || resource === meant.deadLetter?.topic);
    if (check === "deadLetter" && cell.status === "failed" && doubt && !meant.row)
      return untold("not known", doubt.message);
    const isAfterForwarding = check === "deadLetter" || check === "depthAlert" || check === "replay";
    const way = [meant.topic, meant.path, ...(isAfterForwarding ? [drain?.topic, drain?.path] : [])];
    const changer = check !== "recovery" && way.find((path) => transformed.has(path ?? ""));
    if (!changer || cell.status !== "passed") return cell;
    const detail = `it passed without the transform of ${shortName(changer)}, which the sandbox does not run, and which could drop or change a message`;
    return untold("transform", detail);
  };
  return Object.fromEntries(CHECKS.map((check) => [check, judged(check)])) as Record<Check, Cell>;
}
