import { formatDuration, MINUTE } from "../../text/duration";
import { whySilent } from "../causes";
import { failed, notApplicable, passed, type Cell } from "../cells";
import type { PlayableSubject, Stage, Subject } from "../stage";

/** A message that nobody takes opens the age alert. Nothing else would notice, since it is never dead-lettered. */
export async function stoppedConsumerAlerts(subjects: readonly PlayableSubject[], stage: Stage): Promise<void> {
  await stage.each(subjects, ({ consumer }) => consumer.setRunning?.(false));
  const stoppedAt = stage.sandbox.now();
  await stage.send(subjects, () => [""]);
  stage.skipPast(subjects.map(({ ageAlert }) => (ageAlert ? ageAlert.above + ageAlert.for + ageAlert.period : 0)));

  const incidentsOn = stage.incidents();
  const judge = ({ intended, ageAlert }: Subject): Cell => {
    if (!ageAlert)
      return notApplicable(
        "off",
        intended.row ? "alerts.oldestUnacked is switched off" : "no alert watches the age of its messages",
      );
    const incident = incidentsOn(intended, ageAlert).find(({ openedAt }) => openedAt >= stoppedAt);
    if (!incident) return failed("silent", whySilent(intended, ageAlert, stage));
    const minutes = Math.ceil((incident.openedAt - stoppedAt) / 60_000);
    return passed(`open after ${formatDuration(minutes * MINUTE)}`);
  };
  for (const subject of subjects) subject.cells.ageAlert = judge(subject);
  await stage.each(subjects, ({ consumer }) => consumer.setRunning?.(true));
}
