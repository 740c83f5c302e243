import { once } from "node:events";
import { Option, type Command } from "@commander-js/extra-typings";
import { addFlags, PROJECT_FLAGS } from "../flags";
import { withConnection } from "../live-project";
import { OPEN_FLAG, openConsole } from "../open-console";
import { OUTBOX_FLAG, STORE_FLAGS, storeWords, withStore } from "../store";
import { wholeIn } from "../values";
import { WAIT } from "./dlq/flags";

const FLAGS = [
  ...PROJECT_FLAGS,
  ...STORE_FLAGS,
  OUTBOX_FLAG,
  new Option("--port <port>", "the loopback port (default: a free one)").argParser(wholeIn(0, 65535)),
  new Option("--read-only", "refuse every change"),
  OPEN_FLAG,
  WAIT,
] as const;

export function define(command: Command): void {
  addFlags(command, FLAGS).action((flags) =>
    withStore(flags, (store) =>
      withConnection(flags, async (connection) => {
        const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
        const running = await openConsole({
          ...flags,
          connection,
          store,
          storeWords: storeWords(flags, store),
          waitMs: flags.wait,
        });
        await stopped;
        await running.close();
      }),
    ),
  );
}
