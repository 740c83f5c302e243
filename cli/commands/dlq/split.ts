import { readFileSync, statSync } from "node:fs";
import { Option, type Command } from "@commander-js/extra-typings";
import { split, type SplitOptions } from "../../../operations/dlq/commands/split";
import { readParts } from "../../../operations/dlq/content/split-body";
import { MAX_PARTS_BYTES } from "../../../operations/dlq/options";
import { decode } from "../../../table/files/folder";
import { UsageError } from "../../../text/errors";
import { addFlags, type ValuesOf } from "../../flags";
import { count, present } from "../../output";
import * as values from "../../values";
import { NAME_HELP, SENDING, subcommand, TICKET } from "./flags";
import { reportOf } from "./report";
import { change } from "./session";

const CUTTING = [
  new Option("--field <path>", "the JSON array to cut, such as batch.items, or . for the whole body").argParser(
    values.text,
  ),
  new Option("--size <n>", "the most items in a part").argParser(values.whole),
  new Option("--parts <file>", "parts made by hand: a JSON array of bodies, or one a line").conflicts([
    "field",
    "size",
  ]),
] as const;

export function defineSplit(dlq: Command): void {
  const command = subcommand(
    dlq,
    "split",
    "replay one large message as several parts",
    "orders-sub --id 1234567890 --field items --size 500",
  )
    .argument("<name>", NAME_HELP)
    .requiredOption("--id <id>", "the message, as peek shows it", values.list)
    .option("--reason <text>", "why, for the record", values.text);
  addFlags(command, [TICKET, ...CUTTING, ...SENDING]).action((name, flags) => {
    const [id = "", second] = flags.id;
    if (second) throw new UsageError("--id: split one message at a time");
    const into = cutOf(flags);
    return change(name, flags, {
      ask: ({ parts = 0, targets }) =>
        `Quarantine message ${id} and send ${count(parts, "part")} to ${targets.join(", ")}`,
      async run(session, options) {
        const outcome = await split(session.connection, { ...flags, ...options, id, into });
        const { planned, published } = outcome.parts;
        const facts = present([
          planned > 0 && `${count(planned, "part")}, ${published} published. Records: ${outcome.records}`,
        ]);
        return reportOf(session, outcome, { command: "split", facts });
      },
    });
  });
}

function cutOf({ field, size, parts: file }: ValuesOf<typeof CUTTING>): SplitOptions["into"] {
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
