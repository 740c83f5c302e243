import { parseProjectId } from "../model/names";
import { Connection } from "../operations/google";
import { LiveProject } from "../operations/project";
import { openStack } from "../review/program/stacks";
import { refusalOf, UsageError } from "../text/errors";
import type { PROJECT_FLAGS, ValuesOf } from "./flags";
import { note } from "./output";
import { progressBar } from "./progress";

type ProjectFlags = ValuesOf<typeof PROJECT_FLAGS>;

/** Connects to the project that the flags name, runs `work`, and closes the connection. */
export async function withConnection<T>(flags: ProjectFlags, work: (connection: Connection) => Promise<T>): Promise<T> {
  const project = projectOf(flags);
  const emulatorHost = process.env.PUBSUB_EMULATOR_HOST?.trim() || undefined;
  if (emulatorHost && !/^(https?:\/\/)?[^\s/]+:\d+\/*$/.test(emulatorHost))
    throw new UsageError(`PUBSUB_EMULATOR_HOST is ${emulatorHost}; set it to HOST:PORT, or unset it for Google Cloud`);
  if (emulatorHost) note(`Using ${emulatorHost} (PUBSUB_EMULATOR_HOST), not Google Cloud.`);
  const connection = new Connection({ project, emulatorHost });
  try {
    return await work(connection);
  } finally {
    await connection.close();
  }
}

/** Runs `work` on the project that the flags name, with a bar that counts the calls to Google. */
export function withLiveProject<T>(
  flags: ProjectFlags,
  work: (live: LiveProject, endProgress: () => void) => Promise<T>,
): Promise<T> {
  return withConnection(flags, async (connection) => {
    const bar = progressBar();
    const onProgress = (done: number, total: number, isWaiting: boolean): void =>
      bar.update(done, total, isWaiting ? "keeping within Google's quota" : `reading ${connection.project}`);
    return work(new LiveProject(connection, { onProgress }), () => bar.stop()).finally(() => bar.stop());
  });
}

/** There is no default, from gcloud or from a stack: a guess could act on production. */
function projectOf({ project, stack }: ProjectFlags): string {
  const typed = stack === undefined ? project : projectOfStack(stack);
  if (typed === undefined) throw new UsageError("say which project, with --project ID or --stack NAME");
  const id = typed.trim().replace(/^projects\//, "");
  const refusal = refusalOf(() => parseProjectId(id));
  if (refusal) throw new UsageError(`${project === undefined ? "gcp:project" : "--project"} ${id}: ${refusal.message}`);
  return id;
}

function projectOfStack(name: string): string {
  const id = openStack(name).stack.config["gcp:project"];
  if (typeof id === "string" || typeof id === "number") return String(id);
  throw new UsageError(`the stack ${name} does not set gcp:project; use --project ID`);
}
