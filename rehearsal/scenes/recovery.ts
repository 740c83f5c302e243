import type { Subscription } from "../../model/topology";
import type { Incident } from "../../sandbox";
import { MINUTE } from "../../text/duration";
import { failed, NO_REPLAY_FILTER, notApplicable, passed, type Cell } from "../cells";
import { pullConsumer } from "../consumers";
import type { ExpectedAlert } from "../expectations";
import type { Stage, Subject } from "../stage";

/** With the backlog consumed and the drain empty, every alert that opened closes by itself. */
export async function alertsClose(subjects: readonly Subject[], stage: Stage): Promise<void> {
  await stage.catchUp(stage.subjects);
  const unreplayed = subjects.filter(({ cells }) => cells.replay === NO_REPLAY_FILTER);
  const drains = new Set(unreplayed.flatMap(({ drain }) => drain?.path ?? []));
  await stage.each(drains, (path) => pullConsumer(stage.subscriber, path).work());
  const periods = subjects.flatMap(({ ageAlert, depthAlert }) => [ageAlert?.period ?? 0, depthAlert?.period ?? 0]);
  stage.skip(10 * MINUTE + periods.reduce((longest, each) => Math.max(longest, each), 0));

  const incidentsOn = stage.incidents();
  for (const subject of subjects) {
    const { intended, drain, ageAlert, depthAlert } = subject;
    // A plain subscription may have alerts that no scene is about, such as one for too few messages.
    const on = (watched?: Subscription, alert?: ExpectedAlert): Incident[] => {
      if (!watched) return [];
      if (intended.row) return incidentsOn(watched);
      return alert ? incidentsOn(watched, alert) : [];
    };
    subject.cells.recovery = judge(subject, [...on(intended, ageAlert), ...on(drain, depthAlert)]);
  }
}

function judge({ cells }: Subject, incidents: readonly Incident[]): Cell {
  if (incidents.length === 0) return notApplicable("none opened", "no alert had opened");
  const open = incidents.find(({ state }) => state === "open");
  if (!open) return passed("closed");
  if ([cells.deadLetter, cells.replay].some((cell) => cell?.status === "failed"))
    return notApplicable("not reached", "an earlier step left messages behind");
  return failed("still open", `"${open.displayName}" stays open; messages remain, or its condition holds without any`);
}
