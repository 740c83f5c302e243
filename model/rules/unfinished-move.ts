import { commandLine } from "../../text/shell-quote";
import { successorAmong } from "../moves";
import { projectOf } from "../paths";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "unfinished-move",
  severity: "warning",
  meaning: "A subscription and the one that [takes over from it](../guides/move.md) both exist.",

  *project({ subscriptions }) {
    const successorOf = successorAmong([...subscriptions.values()]);
    for (const path of subscriptions.keys()) {
      const successor = successorOf(path);
      if (!successor) continue;
      yield {
        resource: path,
        message: `${successor.name} takes over from it, and both still exist, so one of them collects messages that nobody reads.`,
        fix: "Take the next step of the move.",
        command: commandLine("reliable-pubsub", "migrate", successor.name, "--project", projectOf(path)),
      };
    }
  },
});
