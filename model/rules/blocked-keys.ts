import { commandLine } from "../../text/shell-quote";
import { projectOf, shortName } from "../paths";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "blocked-keys",
  severity: "warning",
  meaning: "With `--store`: keys are blocked in a consumer's store, or a rewind has paused its consumers.",

  *project({ facts: { traffic } }) {
    for (const [resource, { blockedKeys, savedEvents, oldest, isRewinding }] of traffic?.stored ?? []) {
      if (isRewinding)
        yield {
          resource,
          message: "A rewind has paused its consumers.",
          fix: "If that command has died, run it again.",
        };
      if (!oldest) continue;
      const which = oldest.key ? [oldest.key] : ["--event-id", oldest.eventId];
      const where = ["--subscription", shortName(resource), "--project", projectOf(resource)];
      yield {
        resource,
        message: `${blockedKeys} of its keys are blocked, the oldest since ${oldest.since.toISOString()}. ${savedEvents} events wait in the store.`,
        fix: "Replay, restore or discard what blocks each. With --store, this names the step for the oldest.",
        command: commandLine("reliable-pubsub", "find", ...which, ...where),
      };
    }
  },
});
