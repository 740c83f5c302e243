import { existsSync } from "node:fs";
import type { Command } from "@commander-js/extra-typings";
import { addToProject, isInProject, startProject, TABLE_FILE, type Addition } from "../../table/files/scaffold";
import { UsageError } from "../../text/errors";
import { print } from "../output";

export function define(command: Command): void {
  command
    .option("--name <name>", "the Pulumi project's name (default: the folder's)")
    .option("--example", "write a payment company's eight rows, and the workflows that comment and audit too")
    .action(({ name, example = false }) => {
      if (!isInProject()) {
        showWritten(startProject(example, name));
        print("Run `npm install`, which adds the tools of `npm test`.");
        showNextStep("Pulumi.yaml");
      } else if (name) throw new UsageError("--name: this folder has a Pulumi project already, which keeps its name");
      else showAddition(addToProject(example));
    });
}

function showWritten(files: readonly string[]): void {
  if (files.length > 0) print(`Wrote ${files.join(", ")}.\n`);
}

function showNextStep(table: string): void {
  print(`Next: put your rows in ${table}, and run \`npx reliable-pubsub rehearse\`.`);
}

function showAddition({ written, kept, hadTable }: Addition): void {
  showWritten(written);
  if (kept.length > 0)
    print(
      `Left as they are: ${kept.join(", ")}. Ours are in node_modules/reliable-pubsub, under templates and .github.\n`,
    );
  if (!hadTable) {
    print(`Add to Pulumi.yaml, under config:\n\n  table: ${TABLE_FILE}\n\nAdd to your program:\n`);
    print('  import { Messaging, readStackTable } from "reliable-pubsub";');
    print('  const messaging = new Messaging("messaging", readStackTable());');
    print("  export const subscriptions = messaging.outputs.subscriptions;\n");
  }
  print(
    "The workflows run `npm ci` and `npm test`, and deploy the stacks staging and prod; edit them if yours differ.",
  );
  if (!existsSync(".git"))
    print(
      "GitHub reads .github only at the top of a repository. If this is not it, move the folder and adjust its paths.",
    );
  showNextStep(hadTable ? "the table" : TABLE_FILE);
}
