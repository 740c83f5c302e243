#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { UsageError } from "../text/errors";

/** What each does, and an example. Each is a file in commands/, loaded only when it is asked for. */
const COMMANDS: Record<string, [string, string]> = {
  init: ["write a working stack into an empty folder, or add a table to a Pulumi project", "init --name shop"],
  check: ["report every problem in the table, then show what it resolves to", "check --strict"],
  diff: ["say what a change does to messages, as Markdown for a pull request", "diff --base origin/main"],
  rehearse: [
    "deploy the Pulumi program into the sandbox and test every failure path",
    "rehearse --stack prod --only orders-sub",
  ],
  role: [
    "print the custom role that deploying the stack needs, for gcloud iam roles create",
    "role --stack prod > role.yaml",
  ],
  sandbox: ["serve a local model of the Google APIs that the stack uses", "sandbox --stack local"],
  dlq: ["work on dead letters in a live project: the runbook", "dlq peek orders-sub --project example-prod"],
  migrate: [
    "say which step of a move a subscription is at, and wait for the next",
    "migrate orders-sub-v2 --project example-prod",
  ],
  rewind: [
    "deliver the messages that a subscription has acked again",
    "rewind orders-sub --since 2h --dry-run --project example-prod",
  ],
  audit: ["find latent faults in a live project", "audit --project example-prod"],
  import: ["print a table for what exists in a live project", "import --project example-prod > table.yaml"],
};

const asHelp = (example: string): string => `\nExample:\n  reliable-pubsub ${example}`;

async function main(): Promise<void> {
  const program = new Command("reliable-pubsub")
    .description("Google Cloud Pub/Sub that does not lose, reorder or double messages.")
    .version((require("reliable-pubsub/package.json") as { version: string }).version)
    .option("-C, --cwd <dir>", "run as if started in this folder")
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", asHelp("rehearse"))
    .exitOverride()
    .hook("preAction", () => enter(program.opts<{ cwd?: string }>().cwd));
  for (const [name, [summary, example]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary).addHelpText("after", asHelp(example));
    if (process.argv.includes(name))
      (require(`./commands/${name}`) as { define(command: Command): void }).define(command);
  }
  await program.parseAsync();
}

function enter(directory = "."): void {
  try {
    process.chdir(directory);
  } catch {
    throw new UsageError(`--cwd: there is no folder ${directory}`);
  }
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) return void (process.exitCode = error.exitCode && 2);
  const { printError } = require("./output") as typeof import("./output");
  printError(error);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}

// Against the sandbox or an emulator, Google's libraries must not go looking for a metadata server.
if (process.env.PUBSUB_EMULATOR_HOST) process.env.METADATA_SERVER_DETECTION = "none";
// A reader such as `head` may close the pipe. The command still finishes its work.
process.stdout.on("error", (error: NodeJS.ErrnoException) => error.code === "EPIPE" || fail(error));
main().catch(fail);
