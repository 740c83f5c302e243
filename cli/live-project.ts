import { Option, type Command } from "commander";
import { commandLine, OUR_COMMAND } from "../text/shell-quote";
import type { Connection } from "../operations/google";
import type { LiveProject } from "../operations/project";
import { refusalOf, UsageError } from "../text/errors";
import { parseProjectId } from "../model/names";
import { note } from "./output";
import { progressBar } from "./progress";

export interface LiveOptions {
  readonly project?: string;
  readonly stack?: string;
}

/** Adds `--project` and `--stack`. `--cwd` is the program's own, so every command has it already. */
export function addLiveOptions(command: Command): Command {
  return command
    .addOption(new Option("--project <id>", "the Google Cloud project").conflicts("stack"))
    .option("-s, --stack <name>", "take the project from this stack's gcp:project");
}

/** Connects to the project that the options name, runs `work`, and closes the connection. */
export async function withConnection<T>(
  options: LiveOptions,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const project = projectOf(options);
  const emulatorHost = process.env.PUBSUB_EMULATOR_HOST?.trim() || undefined;
  if (emulatorHost && !/^(https?:\/\/)?[^\s/]+:\d+\/*$/.test(emulatorHost))
    throw new UsageError(`PUBSUB_EMULATOR_HOST is ${emulatorHost}; set it to HOST:PORT, or unset it for Google Cloud`);
  if (emulatorHost) note(`Using ${emulatorHost} (PUBSUB_EMULATOR_HOST), not Google Cloud.`);
  const google = require("../operations/google") as typeof import("../operations/google");
  const connection = new google.Connection({ project, emulatorHost });
  try {
    return await work(connection);
  } finally {
    await connection.close();
  }
}

/** Runs `work` on the project that the options name, with a bar that counts the calls to Google. */
export function withLiveProject<T>(
  options: LiveOptions,
  work: (live: LiveProject, endProgress: () => void) => Promise<T>,
): Promise<T> {
  return withConnection(options, async (connection) => {
    const reader = require("../operations/project") as typeof import("../operations/project");
    const bar = progressBar();
    const onProgress = (done: number, total: number, isWaiting: boolean): void =>
      bar.update(done, total, isWaiting ? "keeping within Google's quota" : `reading ${connection.project}`);
    return work(new reader.LiveProject(connection, { onProgress }), () => bar.stop()).finally(() => bar.stop());
  });
}

/** The start of a command to paste. In a new shell without the variable, it would act on Google Cloud. */
export function ourCommand({ emulatorHost }: Connection): string {
  return emulatorHost ? `PUBSUB_EMULATOR_HOST=${commandLine(emulatorHost)} ${OUR_COMMAND}` : OUR_COMMAND;
}

/** There is no default, from gcloud or from a stack: a guess could act on production. */
function projectOf({ project, stack }: LiveOptions): string {
  if (project === undefined && stack === undefined)
    throw new UsageError("say which project, with --project ID or --stack NAME");
  const id = (project ?? projectOfStack(stack!)).trim().replace(/^projects\//, "");
  const refusal = refusalOf(() => parseProjectId(id));
  if (refusal) throw new UsageError(`${project === undefined ? "gcp:project" : "--project"} ${id}: ${refusal.message}`);
  return id;
}

function projectOfStack(name: string): string {
  const { openStack } = require("../review/program/stacks") as typeof import("../review/program/stacks");
  const id = openStack(name).stack.config["gcp:project"];
  if (typeof id === "string" || typeof id === "number") return String(id);
  throw new UsageError(`the stack ${name} does not set gcp:project; use --project ID`);
}
