import { readFileSync, statSync } from "node:fs";
import { Option, type Command } from "commander";
import { MAX_PARTS_BYTES } from "../../../operations/dlq/limits";
import { readParts } from "../../../operations/dlq/sending/split-body";
import { decode } from "../../../table/files/folder";
import { count } from "../../output";
import { UsageError } from "../../../text/errors";
import {
  addBucket,
  addChange,
  addCommand,
  addKeepOrder,
  addRedact,
  addSending,
  addWait,
  type ChangeFlags,
} from "./options";
import { endingOf } from "./outcome";
import { change } from "./session";
import * as values from "../../values";

interface SplitFlags extends ChangeFlags {
  readonly id: string[];
  readonly field?: string;
  readonly size?: number;
  readonly parts?: string;
}

export function defineSplit(dlq: Command): void {
  const byHand = new Option("--parts <file>", "parts made by hand: a JSON array of bodies, or one a line");
  const command = addCommand(
    dlq,
    "split",
    "replay one large message as several parts",
    "orders-sub --id 1234567890 --field items --size 500",
  )
    .requiredOption("--id <id>", "the message, as peek shows it", values.list)
    .option("--field <path>", "the JSON array to cut, such as batch.items, or . for the whole body", values.text)
    .option("--size <n>", "the most items in a part", values.whole)
    .addOption(byHand.conflicts(["field", "size"]))
    .option("--reason <text>", "why, for the record", values.text)
    .option("--ticket <url>", "a link for the record", values.url);
  addRedact(command);
  addWait(addKeepOrder(addChange(addSending(addBucket(command))))).action((name: string, flags: SplitFlags) => {
    const [id = "", second] = flags.id;
    if (second) throw new UsageError("--id: split one message at a time");
    const into = cutOf(flags);
    return change(name, flags, {
      ask: ({ parts }, _, targets) => `Quarantine message ${id} and send ${count(parts!, "part")} to ${targets}`,
      async run(session, options) {
        const { split } =
          require("../../../operations/dlq/commands/split") as typeof import("../../../operations/dlq/commands/split");
        const outcome = await split(session.connection, { ...flags, ...options, id, into });
        const { planned, published } = outcome.parts;
        const facts =
          planned > 0 ? [`${count(planned, "part")}, ${published} published. Records: ${outcome.records}`] : [];
        return endingOf(session, outcome, { command: "split", facts });
      },
    });
  });
}

function cutOf({ field, size, parts: file }: SplitFlags): { field: string; size: number } | Buffer[] {
  if (field && size) return { field, size };
  if (!file) throw new UsageError("say how to cut it, with --field PATH and --size N, or with --parts FILE");
  try {
    if (statSync(file).size > MAX_PARTS_BYTES)
      throw new Error(`${file} is over the limit of ${MAX_PARTS_BYTES / 1e6} MB`);
    return readParts(decode(file, readFileSync(file)));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new UsageError(`--parts: ${code ? `cannot read ${file} (${code}); check the path` : message}`);
  }
}
