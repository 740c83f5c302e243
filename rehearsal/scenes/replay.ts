import { groupBy } from "../../model/group-by";
import { projectOf } from "../../model/paths";
import { readReplayClause } from "../../model/replay-filter";
import { replay } from "../../operations/dlq/commands/replay";
import { Connection } from "../../operations/google";
import { LiveProject } from "../../operations/project";
import { whyNotIsolated } from "../causes";
import { failed, NO_REPLAY_FILTER, notApplicable, NOTHING_ON_THE_DRAIN, passed, type Cell } from "../cells";
import { isForwarding, MARK, type PlayableSubject, type Stage, type Subject } from "../stage";

/** Stands for whatever an export was given, since the sandbox only counts it. */
const ANY = "";

/** The IDs of the messages that one subject has received. */
interface Heard {
  /** Its own dead letters, the first time that each came. */
  readonly own: Set<string>;
  readonly others: Set<string>;
}

/** The runbook's replay brings each dead letter back to its own subscription, and to no sibling. */
export async function replayReachesOneSubscription(all: readonly PlayableSubject[], stage: Stage): Promise<void> {
  const subjects = all.filter((each) => each.deadLetters.length > 0 && (each.intended.row ?? each.isolateReplays));
  const topics = new Set(subjects.map(({ intended }) => intended.topic));
  const listeners = stage.subjects.filter(({ intended }) => topics.has(intended.topic));
  const refusals = new Map<Subject, string | undefined>();

  const heard = await listen(listeners, subjects, stage, () => replayAll(subjects, stage, refusals));
  const strays = groupBy(
    [...heard].flatMap(([listener, { others }]) => [...others].map((id) => ({ listener, id }))),
    ({ listener, id }) => `${listener.intended.topic} ${id}`,
  );
  const unguarded = await takeOthersReplays(subjects, stage);

  const judge = (subject: PlayableSubject): Cell => {
    const { intended, deadLetters } = subject;
    const back = heard.get(subject)?.own.size ?? 0;
    const refusal = refusals.get(subject);
    if (back < deadLetters.length)
      return failed(`${back} of ${deadLetters.length}`, refusal ?? "its filter drops replays");
    if (refusal && subject.operators.length > 0) return failed("as an operator", refusal);

    const reached = [ANY, ...deadLetters].flatMap((id) => strays.get(`${intended.topic} ${id}`) ?? []);
    const siblings = reached.map(({ listener }) => listener).filter((listener) => listener !== subject);
    const broken = siblings.find(({ isolateReplays }) => isolateReplays);
    if (broken) return failed(`also ${broken.intended.name}`, whyNotIsolated(broken, stage));
    if (unguarded.has(subject)) return failed("takes any replay", whyNotIsolated(subject, stage));
    const sibling = siblings[0]?.intended;
    if (!sibling) return passed(`${back} back, only here`);
    const lack = sibling.row ? "isolateReplays off" : "no replay filter";
    return notApplicable("fans out", `${sibling.name} has ${lack}, so it gets replays too`);
  };
  for (const subject of all.filter(isForwarding))
    subject.cells.replay = subject.deadLetters.length === 0 ? NOTHING_ON_THE_DRAIN : NO_REPLAY_FILTER;
  for (const subject of subjects) subject.cells.replay = judge(subject);
}

/** Each drain is replayed by one of its operators, which proves their grants. The sandbox has one caller at a time. */
async function replayAll(
  subjects: readonly PlayableSubject[],
  stage: Stage,
  refusals: Map<Subject, string | undefined>,
): Promise<void> {
  const drains = [...groupBy(subjects, ({ drain }) => drain?.path ?? "")].map(([name, sources]) => {
    const operator = sources[0].operators.find((each) => sources.every(({ operators }) => operators.includes(each)));
    return { name, sources, operator, project: projectOf(sources[0].intended.path) };
  });
  for (const own of groupBy(drains, ({ operator, project }) => `${operator} ${project}`).values()) {
    const { operator, project } = own[0];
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
      for (const subject of sources) refusals.set(subject, why);
    };
    try {
      await stage.each(own, replayOne);
    } finally {
      stage.sandbox.actAs(undefined);
      await connection.close();
    }
  }
}

/** What `act` brings each listener. Only those of `replayed` expect their dead letters. */
async function listen(
  listeners: readonly Subject[],
  replayed: readonly Subject[],
  stage: Stage,
  act: () => Promise<unknown>,
): Promise<Map<Subject, Heard>> {
  await stage.catchUp(listeners);
  const awaited = new Map(replayed.map((subject) => [subject, new Set(subject.deadLetters)]));
  const heard = new Map(
    listeners.map((listener): [Subject, Heard] => [listener, { own: new Set(), others: new Set() }]),
  );
  const exportedBy = ({ intended }: Subject): number => stage.sandbox.exported(intended.path);
  const exportedBefore = new Map(listeners.filter(({ consumer }) => !consumer).map((each) => [each, exportedBy(each)]));
  for (const [listener, { own, others }] of heard) {
    if (!listener.consumer) continue;
    listener.consumer.handler = ({ [MARK]: id = "" }) => {
      if (awaited.get(listener)?.delete(id)) own.add(id);
      else others.add(id);
      return true;
    };
  }

  await act();
  await stage.each(listeners, (listener) => listener.consumer?.work(() => !awaited.get(listener)?.size));
  for (const [listener, before] of exportedBefore)
    if (exportedBy(listener) > before) heard.get(listener)?.others.add(ANY);
  return heard;
}

/** Sends a replay that is addressed to nobody, which shows a lost filter even on a topic with one subscription. */
async function takeOthersReplays(all: readonly PlayableSubject[], stage: Stage): Promise<Set<Subject>> {
  const subjects = all.filter(({ isolateReplays }) => isolateReplays);
  const decoys = subjects.flatMap(({ intended, attributes }) => {
    const address = readReplayClause(intended.filter ?? "");
    return address ? { intended, attributes: { ...attributes, [address.key]: "nobody" } } : [];
  });
  const heard = await listen(subjects, [], stage, () => stage.send(decoys, () => [""]));
  return new Set(subjects.filter((subject) => heard.get(subject)?.others.size));
}
