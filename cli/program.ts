import { Command } from "@commander-js/extra-typings";
import { UsageError } from "../text/errors";

/** Each command is a file in commands/. Only the one that is called is loaded, since together they take seconds. */
const COMMANDS = {
  init: {
    summary: "write a working stack into an empty folder, or add a table to a Pulumi project",
    example: "init --name shop",
  },
  check: { summary: "report every problem in the table, then show what it resolves to", example: "check --strict" },
  diff: {
    summary: "say what a change does to messages, as Markdown for a pull request",
    example: "diff --base origin/main",
  },
  rehearse: {
    summary: "deploy the Pulumi program into the sandbox and test every failure path",
    example: "rehearse --stack prod --only orders-sub",
  },
  role: {
    summary: "print the custom role that deploying the stack needs, for gcloud iam roles create",
    example: "role --stack prod > role.yaml",
  },
  types: {
    summary: "print the TypeScript types of the stack's outputs, for services",
    example: "types > messaging.ts",
  },
  sandbox: { summary: "serve a local model of the Google APIs that the stack uses", example: "sandbox --stack local" },
  console: {
    summary: "serve a page on loopback to watch a project or the sandbox, and to fix an incident",
    example: "console --project example-prod --store postgres://ops@db/orders",
  },
  dlq: {
    summary: "work on dead letters in a live project: the runbook",
    example: "dlq peek orders-sub --project example-prod",
  },
  find: {
    summary: "tell what has become of a key's events, or of one event, and what would move it on",
    example: "find order-7 --project example-prod --store postgres://ops@db/orders",
  },
  migrate: {
    summary: "say which step of a move a subscription is at, and wait for the next",
    example: "migrate orders-sub-v2 --project example-prod",
  },
  rewind: {
    summary: "run the events again that a consumer handled in a span of time",
    example: "rewind orders-sub --since 2h --dry-run --project example-prod",
  },
  audit: { summary: "find latent faults in a live project", example: "audit --project example-prod" },
  import: {
    summary: "print a table for what exists in a live project",
    example: "import --project example-prod > table.yaml",
  },
};

const asHelp = (example: string): string => `\nExample:\n  reliable-pubsub ${example}`;

/** Every command is listed, but only those that are needed get their flags and action. */
export function defineProgram(isNeeded: (name: string) => boolean): Command<[], { cwd?: string }> {
  const program = new Command("reliable-pubsub")
    .description("Google Cloud Pub/Sub that does not lose, reorder or double messages.")
    .version((require("reliable-pubsub/package.json") as { version: string }).version)
    .option("-C, --cwd <dir>", "run as if started in this folder")
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", asHelp("rehearse"))
    // Commander repeats a flag that it does not know, and that may be --store with its password.
    .configureOutput({ outputError: (text, write) => write(text.replace(/(\w:\/\/)\S*(@|password=)\S*/g, "$1…")) })
    .exitOverride()
    .hook("preAction", (command) => enter(command.opts().cwd));
  for (const [name, { summary, example }] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary).addHelpText("after", asHelp(example));
    if (!isNeeded(name)) continue;
    const { define } = require(`./commands/${name}`) as { define: (subcommand: typeof command) => void };
    define(command);
  }
  return program;
}

function enter(directory = "."): void {
  try {
    process.chdir(directory);
  } catch {
    throw new UsageError(`--cwd: there is no folder ${directory}`);
  }
}
