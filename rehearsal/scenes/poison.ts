import { DEAD_LETTER } from "../../client/attributes";
import { groupBy } from "../../model/group-by";
import { whyNotDeadLettered, whySilent } from "../causes";
import { failed, notApplicable, NOTHING_ON_THE_DRAIN, passed, type Cell } from "../cells";
import { pullConsumer } from "../consumers";
import { isForwarding, MARK, type ForwardingSubject, type PlayableSubject, type Stage, type Subject } from "../stage";

/** For a higher threshold, the scene sends one message and waits for the alert's second condition, on age. */
const MOST_POISON = 1000;
/** How many deliveries past `maxAttempts` it takes to call a message never dead-lettered. */
const SPARE_ATTEMPTS = 2;

/** One subject's poison. */
interface Poisoning {
  readonly subject: ForwardingSubject;
  /** How often each message was delivered, by its ID. */
  readonly deliveries: Map<string, number>;
}

const thresholdOf = ({ depthAlert }: Subject): number => Math.floor(depthAlert?.above ?? 0);
const opensByAge = (subject: Subject): boolean => thresholdOf(subject) >= MOST_POISON;
const fewestDeliveries = ({ deliveries }: Poisoning): number => Math.min(...deliveries.values());

/** Messages that always fail are tried `maxAttempts` times, reach the drain and open the depth alert. */
export async function poisonReachesTheDrain(all: readonly PlayableSubject[], stage: Stage): Promise<void> {
  const subjects = all.filter(isForwarding);
  const poisonings = await sendPoison(subjects, stage);
  await failUntilGone(poisonings, stage);

  const byDrain = groupBy(poisonings, ({ subject }) => subject.drain?.path ?? "");
  await stage.each(byDrain, async ([drain, ofDrain]) => {
    const found = await readDrain(drain, stage);
    for (const poisoning of ofDrain) {
      const { subject, deliveries } = poisoning;
      subject.deadLetters = [...deliveries.keys()].filter((id) => found.has(`${subject.intended.name} ${id}`));
      subject.cells.deadLetter = judgeForwarding(poisoning, stage);
    }
  });

  const timeToOpen = ({ depthAlert }: Subject): number => (depthAlert ? depthAlert.for + depthAlert.period : 0);
  stage.skipPast(subjects.map((subject) => ageToReach(subject) + timeToOpen(subject)));
  const incidentsOn = stage.incidents();
  for (const subject of subjects) subject.cells.depthAlert = judgeAlert(subject, incidentsOn, stage);
}

function ageToReach(subject: Subject): number {
  return opensByAge(subject) ? (subject.forgottenAfter ?? 0) : 0;
}

/** Sends one more message than the depth alert's threshold, and has each consumer nack them. */
async function sendPoison(subjects: readonly ForwardingSubject[], stage: Stage): Promise<Poisoning[]> {
  // Push would start before the handlers know which messages are poison.
  await stage.each(subjects, ({ consumer }) => consumer.setRunning?.(false));
  const sent = await stage.send(subjects, (subject) => {
    const withoutKey = Array.from({ length: opensByAge(subject) ? 0 : thresholdOf(subject) }, () => "");
    return ["poison", ...withoutKey];
  });
  const poisonings = [...sent].map(([subject, ids]) => {
    const deliveries = new Map(ids.map((id) => [id, 0]));
    subject.consumer.handler = ({ [MARK]: id = "" }) => {
      const earlier = deliveries.get(id);
      if (earlier === undefined) return true;
      deliveries.set(id, earlier + 1);
      return false;
    };
    return { subject, deliveries };
  });
  await stage.each(subjects, ({ consumer }) => consumer.setRunning?.(true));
  return poisonings;
}

/** Delivers the poison round after round, and skips the backoff between two rounds. */
async function failUntilGone(poisonings: readonly Poisoning[], stage: Stage): Promise<void> {
  const limitOf = ({ subject }: Poisoning): number => subject.forwarding.maxAttempts;
  const isAtLimit = (each: Poisoning): boolean => fewestDeliveries(each) === limitOf(each);
  let active = poisonings;
  for (let round = 0; active.length > 0; round++) {
    await stage.each(active, (each) =>
      each.subject.consumer.work(() => fewestDeliveries(each) >= Math.min(round + 1, limitOf(each))),
    );
    // A subject is done once a round after its last attempt has brought nothing, or it has had its spare attempts.
    active = active.filter((each) => round < limitOf(each) + (isAtLimit(each) ? 0 : SPARE_ATTEMPTS - 1));
    // The sandbox doubles its backoff. Skipping no more than that spares subjects with a short retention.
    const waits = active.map((each) => {
      const { intended, drain } = each.subject;
      const { minBackoff = 0, maxBackoff = 0 } = intended.retry ?? {};
      // The round after the last attempt must not outlast the drain's retention.
      const most = isAtLimit(each) ? (drain?.retention ?? Infinity) / 2 : Infinity;
      return Math.min(maxBackoff, minBackoff * 2 ** round, most);
    });
    stage.skip(Math.max(1, ...waits));
  }
}

/** Each dead letter as `SOURCE ID`. They all stay on the drain. */
async function readDrain(drain: string, stage: Stage): Promise<Set<string>> {
  const found = new Set<string>();
  const reader = pullConsumer(stage.subscriber, drain);
  reader.handler = (attributes) => {
    found.add(`${attributes[DEAD_LETTER.subscription]} ${attributes[MARK]}`);
    return false;
  };
  if (stage.deployed.has(drain)) await reader.work();
  return found;
}

function judgeForwarding({ subject, deliveries }: Poisoning, stage: Stage): Cell {
  const { maxAttempts } = subject.forwarding;
  const tries = [...deliveries.values()].find((times) => times !== maxAttempts) ?? maxAttempts;
  const text = `${tries} tries, ${subject.deadLetters.length} on drain`;
  const isAsIntended = tries === maxAttempts && subject.deadLetters.length === deliveries.size;
  return isAsIntended ? passed(text) : failed(text, whyNotDeadLettered(subject, stage));
}

function judgeAlert(subject: Subject, incidentsOn: ReturnType<Stage["incidents"]>, stage: Stage): Cell {
  const { intended, drain, depthAlert, deadLetters } = subject;
  if (!drain || !depthAlert)
    return notApplicable(
      "off",
      intended.row ? "alerts.deadLetters is switched off" : "no alert counts what is on its drain",
    );
  if (deadLetters.length === 0) return NOTHING_ON_THE_DRAIN;
  const isOpen = incidentsOn(drain, depthAlert).some(({ state }) => state === "open");
  if (!isOpen) return failed("silent", whySilent(drain, depthAlert, stage));
  return passed(ageToReach(subject) > 0 ? "open, by age" : "open");
}
