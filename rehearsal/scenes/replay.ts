import { groupBy } from "../../model/group-by";
import { projectOf } from "../../model/paths";
import { readReplayClause } from "../../model/replay-filter";
import { replay } from "../../operations/dlq/commands/replay";
import { Connection } from "../../operations/google";
import { LiveProject } from "../../operations/project";
import { whyNotIsolated } from "../causes";
import { failed, MARK, notApplicable, passed, type Cell, type LiveRow, type Row, type Stage } from "../stage";

/** Stands for whatever an export was given, since the sandbox only counts it. */
const ANY = "";

export const NO_REPLAY_FILTER = notApplicable(
  "no replay filter",
  "a replay to one subscription needs the filter that a table's rows have",
);

/** The runbook's replay brings each dead letter back to its own subscription, and to no sibling. */
export async function replayReachesOneSubscription(all: readonly LiveRow[], stage: Stage): Promise<void> {
  const rows = all.filter((row) => row.deadLetters.length > 0 && (row.meant.row ?? row.isolateReplays));
  const topics = new Set(rows.map(({ meant }) => meant.topic));
  const listeners = stage.rows.filter(({ meant }) => topics.has(meant.topic));
  const refusals = new Map<Row, string | undefined>();

  const heard = await listen(listeners, rows, stage, () => replayAll(rows, stage, refusals));
  const strays = listeners.flatMap((row) => [...heard.get(row)!.others].map((id) => ({ row, id })));
  const strayed = groupBy(strays, ({ row, id }) => `${row.meant.topic} ${id}`);
  const unguarded = await takeOthersReplays(rows, stage);

  const judge = (row: LiveRow): Cell => {
    const { meant, deadLetters } = row;
    const back = heard.get(row)!.own.size;
    const reached = [ANY, ...deadLetters].flatMap((id) => strayed.get(`${meant.topic} ${id}`) ?? []);
    const siblings = reached.map((stray) => stray.row).filter((other) => other !== row);
    const broken = siblings.find((other) => other.isolateReplays);
    if (back < deadLetters.length)
      return failed(`${back} of ${deadLetters.length}`, refusals.get(row) ?? "its filter drops replays");
    if (refusals.get(row) && row.operators.length > 0) return failed("as an operator", refusals.get(row)!);
    if (broken) return failed(`also ${broken.meant.name}`, whyNotIsolated(broken, stage));
    if (unguarded.has(row)) return failed("takes any replay", whyNotIsolated(row, stage));
    if (siblings.length === 0) return passed(`${back} back, only here`);
    return notApplicable(
      "fans out",
      `${siblings[0]!.meant.name} has ${siblings[0]!.meant.row ? "isolateReplays off" : "no replay filter"}, so it gets replays too`,
    );
  };
  for (const row of all.filter(({ hasQueue }) => hasQueue)) {
    row.cells.replay =
      row.deadLetters.length === 0 ? notApplicable("not reached", "nothing arrived on the drain") : NO_REPLAY_FILTER;
  }
  for (const row of rows) row.cells.replay = judge(row);
}

/** Each drain is replayed by one of its operators, which proves their grants. The sandbox has one caller at a time. */
async function replayAll(
  rows: readonly LiveRow[],
  stage: Stage,
  refusals: Map<Row, string | undefined>,
): Promise<void> {
  const drains = [...groupBy(rows, ({ drain }) => drain!.path)].map(([name, sources]) => {
    const operator = sources[0]!.operators.find((each) => sources.every(({ operators }) => operators.includes(each)));
    return { name, sources, operator, project: projectOf(sources[0]!.meant.path) };
  });
  for (const own of groupBy(drains, ({ operator, project }) => `${operator} ${project}`).values()) {
    const { operator, project } = own[0]!;
    const connection = new Connection({ project, emulatorHost: stage.sandbox.host });
    const live = new LiveProject(connection, { quota: { calls: Infinity, perMs: 0 } });
    stage.sandbox.actAs(operator);
    const replayOne = async ({ name, sources }: (typeof own)[number]): Promise<void> => {
      // Fan-out is allowed so that it is seen, where the command would foresee it and refuse.
      // Nobody else works on the sandbox, so a stack with no bucket needs no lease.
      const why = await replay(connection, {
        name,
        drain: name,
        live,
        allowFanout: true,
        withoutLease: true,
        waitMs: 0,
      }).then(
        ({ stopped, problems, notes, seen }) =>
          stopped ??
          problems[0]?.reason ??
          notes.find((note) => note.includes("The caller needs")) ??
          (seen === 0 ? "the drain's retention ended first; raise deadLetter.retention" : undefined),
        ({ message }: Error) => message,
      );
      for (const row of sources) refusals.set(row, why);
    };
    await stage.each(own, replayOne).finally(() => (stage.sandbox.actAs(undefined), connection.close()));
  }
}

/** The marks that `act` brings each listener. A dead letter of one of `replayed` is its own the first time. */
async function listen(
  listeners: readonly Row[],
  replayed: readonly Row[],
  stage: Stage,
  act: () => Promise<unknown>,
): Promise<Map<Row, { own: Set<string>; others: Set<string> }>> {
  await stage.catchUp(listeners);
  const expected = new Map(replayed.map((row) => [row, new Set(row.deadLetters)]));
  const heard = new Map(listeners.map((row) => [row, { own: new Set<string>(), others: new Set<string>() }]));
  const exports = listeners
    .filter(({ consumer }) => !consumer)
    .map((row) => ({ row, given: stage.sandbox.exported(row.meant.path) }));
  for (const [row, { own, others }] of heard) {
    if (row.consumer)
      row.consumer.handler = ({ [MARK]: id = "" }) => Boolean((expected.get(row)?.delete(id) ? own : others).add(id));
  }
  await act();
  await stage.each(listeners, (row) => row.consumer?.work(() => !expected.get(row)?.size));
  for (const { row, given } of exports)
    if (stage.sandbox.exported(row.meant.path) > given) heard.get(row)!.others.add(ANY);
  return heard;
}

/** A replay addressed to nobody shows a lost filter before the row has a sibling to be harmed by. */
async function takeOthersReplays(all: readonly LiveRow[], stage: Stage): Promise<Set<Row>> {
  const rows = all.filter(({ isolateReplays }) => isolateReplays);
  const decoys = rows.map(({ meant, attributes }) => ({
    meant,
    attributes: { ...attributes, [readReplayClause(meant.filter!)!.key]: "nobody" },
  }));
  const heard = await listen(rows, [], stage, () => stage.send(decoys, () => [""]));
  return new Set(rows.filter((row) => heard.get(row)!.others.size > 0));
}
