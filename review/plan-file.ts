import { createReadStream, statSync } from "node:fs";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { readToolPlan } from "../model/read/plan";
import { joinRoots } from "../model/read/roots";
import { NotAPlan, type ToolPlan } from "../model/read/tool-plan";
import { decode } from "../table/files/folder";
import { Refusal, UsageError } from "../text/errors";
import { withPositions } from "./terraform-source";

const MOST_MEGABYTES = 200;
const TOO_LARGE = `it is over the limit of ${MOST_MEGABYTES} MB; plan a smaller root module or stack`;

/** The plans of several roots are read as one. */
export async function readPlanFiles(files: readonly string[]): Promise<ToolPlan> {
  const plans = new Map<string, ToolPlan>();
  for (const file of new Set(files)) plans.set(file, withPositions(await readPlanFile(file), dirname(file)));
  return joinRoots(plans);
}

/** `-` is standard input. */
async function readPlanFile(file: string): Promise<ToolPlan> {
  const name = file === "-" ? "standard input" : file;
  const found = file === "-" ? undefined : statSync(file, { throwIfNoEntry: false });
  if (file !== "-" && (!found || found.isDirectory())) throw new UsageError(`--plan: there is no file ${file}`);
  try {
    if ((found?.size ?? 0) > MOST_MEGABYTES * 1e6) throw new NotAPlan(TOO_LARGE);
    const bytes = await buffer(limited(file === "-" ? process.stdin : createReadStream(file)));
    if (bytes.subarray(0, 2).toString() === "PK") throw new NotAPlan("it is a saved plan, not its JSON", "terraform");
    return readToolPlan(decode("it", bytes));
  } catch (error) {
    // The readers trust the plan's shape, and trip over anything else.
    if (error instanceof TypeError)
      throw new Error(`${name}: ${new NotAPlan("it does not have a plan's shape").message}`, { cause: error });
    throw error instanceof NotAPlan || error instanceof Refusal ? new Error(`${name}: ${error.message}`) : error;
  }
}

async function* limited(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > MOST_MEGABYTES * 1e6) throw new NotAPlan(TOO_LARGE);
    yield chunk;
  }
}

/** Refuses a plan that failed or was cut down, since the resources that it did not reach would look missing. */
export async function readWholePlan(files: readonly string[], isComplete = false): Promise<ToolPlan> {
  const plan = await readPlanFiles(files);
  if (plan.failure) throw new Error(`the plan failed, so it is not whole: ${plan.failure}`);
  if (plan.lacks && !isComplete) {
    // OpenTofu leaves no trace of `enabled = false` or `for_each = toset([])` in its JSON.
    const cause = `the plan lacks ${plan.lacks}, as with -target (if \`enabled = false\` or an empty loop leaves it out, pass --complete)`;
    throw new NotAPlan(cause, "terraform");
  }
  return plan;
}
