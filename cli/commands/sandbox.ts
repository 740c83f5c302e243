import { once } from "node:events";
import { InvalidArgumentError, type Command } from "commander";
import { openStack, STACK_FLAG } from "../../review/program/stacks";
import { deployStack } from "../../rehearsal/deploy";
import { HARSH_BEHAVIOURS, startSandbox, type Harsh, type HarshBehaviour } from "../../sandbox";
import { UsageError } from "../../text/errors";
import { memberIn, parseMember } from "../../table/values/member";
import { describeResources } from "../inventory";
import { note, print } from "../output";
import { whileWorking } from "../progress";

interface Options {
  readonly stack?: string;
  readonly port: number;
  readonly speed: number;
  readonly as?: string;
  readonly region?: string;
  readonly harsh?: Harsh;
  readonly seed: number;
}

export function define(command: Command): void {
  command
    .option(STACK_FLAG, "deploy this stack into it first")
    .option("--port <port>", "the loopback port, or 0 for a free one", numberIn(0, 65535), 8085)
    .option("--speed <n>", "run backoff, retention and alert windows this many times faster", numberIn(1, 1_000_000), 1)
    .option("--as <member>", "hold callers to this member's roles")
    .option("--region <region>", "take callers to be nearest to this region")
    .option("--harsh [behaviours]", "do the unkind things that Google allows: all, or a list with commas", behavioursIn)
    .option("--seed <n>", "decides the order of delivery, and when --harsh strikes", numberIn(0, 2 ** 31), 1)
    .action(serve);
}

async function serve({ stack: name, port, speed, as, region, harsh = false, seed }: Options): Promise<void> {
  const target = name === undefined ? undefined : openStack(name);
  const project = target?.stack.config["gcp:project"] as string | undefined;
  const member = as === undefined ? undefined : memberOf(as, project ?? "demo-local");
  const sandbox = await startSandbox({ port, speed, seed, region }).catch((error: NodeJS.ErrnoException) => {
    if (error instanceof RangeError) throw new UsageError(error.message);
    throw error.code === "EADDRINUSE" ? new Error(`port ${port} is in use; stop what holds it, or use --port`) : error;
  });
  try {
    if (target) {
      await whileWorking("deploying", deployStack(target.stack, target.directory, sandbox));
      note(`Deployed ${target.stack.name} into the project ${project}: ${describeResources(sandbox.inventory())}.`);
    }
    sandbox.actAs(member);
    sandbox.setHarsh(harsh);
    const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
    note(
      `The sandbox is on ${sandbox.host}. It is a model, not Google Cloud, and forgets everything at Ctrl+C. In another shell:`,
    );
    print(
      Object.entries(sandbox.env)
        .map(([key, value]) => `export ${key}=${value}`)
        .join("\n"),
    );
    await stopped;
  } finally {
    await sandbox.close();
  }
}

function memberOf(typed: string, project: string): string {
  try {
    return memberIn(parseMember(typed), project);
  } catch (error) {
    throw new UsageError(`--as: ${(error as Error).message}`);
  }
}

function behavioursIn(typed: string): HarshBehaviour[] {
  const names = typed.split(",").map((name) => name.trim() as HarshBehaviour);
  if (names.every((name) => HARSH_BEHAVIOURS.includes(name))) return names;
  throw new InvalidArgumentError(`Use some of: ${HARSH_BEHAVIOURS.join(", ")}.`);
}

function numberIn(min: number, max: number): (typed: string) => number {
  return (typed) => {
    if (/^\d+$/.test(typed) && Number(typed) >= min && Number(typed) <= max) return Number(typed);
    throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
  };
}
