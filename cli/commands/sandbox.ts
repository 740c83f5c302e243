import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { InvalidArgumentError, Option, type Command } from "@commander-js/extra-typings";
import { Connection, type ConnectionOptions } from "../../operations/google";
import { openStack } from "../../review/program/stacks";
import { deployStack } from "../../rehearsal/deploy";
import { outputsOf } from "../../rehearsal/outputs";
import { HARSH_BEHAVIOURS, startSandbox, type HarshBehaviour } from "../../sandbox";
import { messageOf, UsageError } from "../../text/errors";
import { commandLine } from "../../text/shell-quote";
import { SANDBOX_OUTPUTS } from "../../table/files/scaffold";
import { memberIn, parseMember } from "../../table/values/member";
import { addFlags, STACK_FLAG, type ValuesOf } from "../flags";
import { describeResources } from "../inventory";
import { OPEN_FLAG, openConsole } from "../open-console";
import { note, print } from "../output";
import { whileWorking } from "../progress";
import { STORE_FLAGS, storeWords, withStore } from "../store";
import { wholeIn } from "../values";

const FLAGS = [
  new Option(STACK_FLAG, "deploy this stack into it first"),
  new Option("--outputs <file>", `with --stack: where to write its outputs (default: ${SANDBOX_OUTPUTS})`),
  new Option("--port <port>", "the loopback port, or 0 for a free one").argParser(wholeIn(0, 65535)).default(8085),
  new Option("--speed <n>", "run backoff, retention and alert windows this many times faster")
    .argParser(wholeIn(1, 1_000_000))
    .default(1),
  new Option("--as <member>", "give callers only this member's roles (default: an owner's)"),
  new Option("--region <region>", "treat calls as coming from this region"),
  new Option(
    "--harsh [behaviours]",
    "behave as badly as Google may: in every way, or in those listed with commas",
  ).argParser(behavioursIn),
  new Option("--seed <n>", "decides the order of delivery, and when --harsh strikes")
    .argParser(wholeIn(0, 2 ** 31))
    .default(1),
  new Option("--console", "also serve the console, to watch the messages and publish test events"),
  OPEN_FLAG,
  ...STORE_FLAGS,
] as const;

/** The sandbox answers a pull at once, so its drains need no long quiet period. */
const QUIET_MS = 1000;

export function define(command: Command): void {
  addFlags(command, FLAGS).action(serve);
}

async function serve(flags: ValuesOf<typeof FLAGS>): Promise<void> {
  const { stack: name, outputs: file, port, speed, as, region, harsh, seed } = flags;
  if (file !== undefined && name === undefined) throw new UsageError("--outputs: it needs --stack");
  const target = name === undefined ? undefined : openStack(name);
  const configured = target?.stack.config["gcp:project"];
  const project = typeof configured === "string" ? configured : "demo-local";
  const member = as === undefined ? undefined : memberOf(as, project);
  const sandbox = await startSandbox({ port, speed, seed, region }).catch((error: NodeJS.ErrnoException) => {
    if (error instanceof RangeError) throw new UsageError(error.message);
    throw error.code === "EADDRINUSE" ? new Error(`port ${port} is in use; stop what holds it, or use --port`) : error;
  });
  try {
    const exports = Object.entries(sandbox.env).map(([key, value]) => `export ${key}=${value}`);
    if (target) {
      const { tables, topology } = await whileWorking(
        "deploying",
        deployStack(target.stack, target.directory, sandbox),
      );
      note(`Deployed ${target.stack.name} into the project ${project}: ${describeResources(sandbox.inventory())}.`);
      const outputs = outputsOf(tables, topology, speed > 1 ? speed : undefined);
      const path = resolve(file ?? SANDBOX_OUTPUTS);
      writeFileSync(path, `${JSON.stringify(outputs, null, 2)}\n`);
      exports.push(`export MESSAGING="$(cat ${commandLine(path)})"`);
    }
    sandbox.actAs(member);
    sandbox.setHarsh(harsh ?? false);
    const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
    note(
      `The sandbox is on ${sandbox.host}. It is a model, not Google Cloud, and forgets everything at Ctrl+C. In another shell:`,
    );
    print(exports.join("\n"));
    await (flags.console ? serveConsole({ project, emulatorHost: sandbox.host }, flags, stopped) : stopped);
  } finally {
    await sandbox.close();
  }
}

async function serveConsole(
  where: ConnectionOptions,
  flags: ValuesOf<typeof FLAGS>,
  stopped: Promise<unknown>,
): Promise<void> {
  const connection = new Connection(where);
  await withStore(flags, async (store) => {
    const running = await openConsole({
      connection,
      store,
      storeWords: storeWords(flags, store),
      open: flags.open,
      waitMs: QUIET_MS,
    });
    await stopped;
    await running.close();
  }).finally(() => connection.close());
}

function memberOf(typed: string, project: string): string {
  try {
    return memberIn(parseMember(typed), project);
  } catch (error) {
    throw new UsageError(`--as: ${messageOf(error)}`);
  }
}

function behavioursIn(typed: string): HarshBehaviour[] {
  return typed.split(",").map((name) => {
    const behaviour = HARSH_BEHAVIOURS.find((each) => each === name.trim());
    if (!behaviour) throw new InvalidArgumentError(`Use some of: ${HARSH_BEHAVIOURS.join(", ")}.`);
    return behaviour;
  });
}
