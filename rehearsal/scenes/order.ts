import { whyNotDelivered, whyOutOfOrder } from "../causes";
import { failed, notApplicable, passed, type Cell } from "../cells";
import { MARK, type PlayableSubject, type Stage } from "../stage";

/** The ordering key of each event. */
const EVENTS = Array.from({ length: 20 }, (_, index) => (index % 2 === 0 ? "a" : "b"));

/** Every event arrives, and those of one key in the order in which they were published. */
export async function eventsArriveInOrder(subjects: readonly PlayableSubject[], stage: Stage): Promise<void> {
  const listeners = subjects.map((subject) => {
    const seen = new Set<string>();
    subject.consumer.handler = ({ [MARK]: id = "" }) => {
      seen.add(id);
      return true;
    };
    return { subject, seen };
  });
  const sent = await stage.send(subjects, () => EVENTS);

  await stage.each(listeners, async ({ subject, seen }) => {
    const ids = sent.get(subject) ?? [];
    const arrived = (): number[] => [...seen].map((id) => ids.indexOf(id)).filter((index) => index >= 0);
    await subject.consumer.work(() => arrived().length === EVENTS.length);
    subject.cells.order = judge(arrived(), subject, stage);
  });
}

/** `arrived` has indexes into `EVENTS`, in the order of their arrival. */
function judge(arrived: readonly number[], subject: PlayableSubject, stage: Stage): Cell {
  if (arrived.length < EVENTS.length)
    return failed(`${arrived.length} of ${EVENTS.length}`, whyNotDelivered(subject, stage));
  if (!subject.intended.ordered)
    return notApplicable("unordered", `all ${EVENTS.length} events arrived, and the row asks for no order`);
  const overtakes = (index: number, position: number): boolean =>
    arrived.slice(position + 1).some((later) => later < index && EVENTS[later] === EVENTS[index]);
  return arrived.some(overtakes)
    ? failed("out of order", whyOutOfOrder(subject, stage))
    : passed(`${arrived.length} in order`);
}
