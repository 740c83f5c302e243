import { MINUTE } from "../../text/duration";
import { pullConsumer } from "../consumers";
import { failed, notApplicable, passed, type LiveRow, type Stage } from "../stage";
import { NO_REPLAY_FILTER } from "./replay";

/** With the backlog consumed and the drain empty, every alert that opened closes by itself. */
export async function alertsClose(rows: readonly LiveRow[], stage: Stage): Promise<void> {
  await stage.catchUp(stage.rows);
  const unreplayed = rows.filter(
    ({ deadLetters, cells }) => deadLetters.length > 0 && cells.replay === NO_REPLAY_FILTER,
  );
  await stage.each(new Set(unreplayed.map(({ drain }) => drain!.path)), (path) =>
    pullConsumer(stage.subscriber, path).work(),
  );
  stage.skip(10 * MINUTE);
  const incidents = stage.incidents();
  for (const { meant, drain, cells } of rows) {
    const all = [...incidents(meant), ...(drain ? incidents(drain) : [])];
    const open = all.find(({ state }) => state === "open");
    const failedEarlier = [cells.deadLetter, cells.replay].some((cell) => cell?.status === "failed");
    if (open && failedEarlier) cells.recovery = notApplicable("not reached", "an earlier step left messages behind");
    else if (open)
      cells.recovery = failed(
        "still open",
        `"${open.displayName}" stays open; messages remain, or its condition holds without any`,
      );
    else cells.recovery = all.length > 0 ? passed("closed") : notApplicable("none opened", "no alert had opened");
  }
}
