import type { Command } from "@commander-js/extra-typings";
import { importProject, type Import } from "../../operations/import";
import { toYaml } from "../../operations/import/yaml";
import { LIMITS } from "../../table/defaults";
import { TableError } from "../../table/problems";
import { printable } from "../../text/printable";
import { addFlags, PROJECT_FLAGS } from "../flags";
import { withLiveProject } from "../live-project";
import { count, note, paint, present, print, printJson } from "../output";
import { Refusal, UsageError } from "../../text/errors";

const IN_PARTS = "Import a part of the project with --topic.";

export function define(command: Command): void {
  addFlags(command, PROJECT_FLAGS)
    .option("--topic <name...>", "only these topics, with their subscriptions and dead-letter queues")
    .option("--plain-endpoints", "write push URLs that have no query or password into the table, not as secrets")
    .option("--json", "print the table and the remarks as JSON")
    .addHelpText("after", "\nIt only reads. Save the output as a file, and name that file as the stack's table.")
    .action(async (flags) => {
      const result = await withLiveProject(flags, (live) =>
        importProject(live, { ...flags, topics: flags.topic }),
      ).catch((error: unknown) => {
        if (error instanceof Refusal) throw new UsageError(`--topic: ${error.message}`);
        throw error instanceof TableError ? new Error(`${error.message}. ${IN_PARTS}`) : error;
      });
      if (!result.table.adopt) {
        const reasons = result.leftOut.map(({ resource, reason }) => `\n  ${resource}: ${reason}`);
        throw new Error(`${result.project} has no topic or subscription that a table can hold${reasons.join("")}`);
      }
      if (flags.json) return printJson(result);
      const text = toYaml(result);
      if (Buffer.byteLength(text) >= LIMITS.fileBytes) throw new Error(`A table file holds at most 5 MB. ${IN_PARTS}`);
      print(text);
      summarise(result);
    });
}

/** The table usually goes to a file, so what needs attention is also said here. */
function summarise({ table, remarks, leftOut, secrets }: Import): void {
  for (const { kind, text } of remarks)
    if (kind === "caution") note(`${paint("yellow", "caution:", process.stderr)} ${printable(text)}`);
  const changed = remarks.filter(({ kind }) => kind === "changes").length;
  const topics = Object.keys(table.topics ?? {}).length;
  const subscriptions = Object.keys(table.subscriptions ?? {}).length;
  const facts = present([
    changed > 0 && `${count(changed, "resource")} that the second up changes`,
    leftOut.length > 0 && `${leftOut.length} left out`,
    secrets.length > 0 && `${count(secrets.length, "secret")} to set first`,
  ]);
  const more = facts.length > 0 ? ` Read its comments: ${facts.join(", ")}.` : "";
  note(`The table has ${count(topics, "topic")} and ${count(subscriptions, "subscription")}.${more}`);
}
