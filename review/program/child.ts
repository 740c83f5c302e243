// Hands the program to Pulumi's own launcher, so that it is loaded as `pulumi up` loads it, and reports what the
// components resolved. The arguments are the launcher's.
import { subscribe } from "node:diagnostics_channel";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { format } from "node:util";
import type * as Pulumi from "@pulumi/pulumi";
import { unknownFrom } from "../../model/unknown";
import { RESOLUTIONS_CHANNEL, type Resolution } from "../../table/resolve/resolution";
import { STACK_OUTPUT } from "./registry";

export interface Ending {
  readonly resolutions: readonly Resolution[];
  readonly error?: string;
}

const resolutions: Resolution[] = [];
subscribe(RESOLUTIONS_CHANNEL, (resolution) => resolutions.push(resolution as Resolution));

function end(error?: unknown): void {
  const message = error instanceof Error ? error.message : format(error);
  const ending: Ending = { resolutions, error: error === undefined ? undefined : message };
  process.send?.(ending, () => {
    // On an exit with 0, Pulumi would report the resources that the error cut short as leaked promises.
    if (error !== undefined) process.exit(1);
  });
}
process
  .on("uncaughtException", end)
  .on("unhandledRejection", end)
  .once("beforeExit", () => end());

// The program's own copy of Pulumi, as the language host would choose, or else this package's.
const sdk = dirname(require.resolve("@pulumi/pulumi/package.json", { paths: [process.cwd(), __dirname] }));
const launcher = join(sdk, "cmd/run/index.js");
if (!existsSync(launcher)) throw new Error(`this version of @pulumi/pulumi has no launcher at ${launcher}`);
// Pulumi formats a stack trace for every promise, and nobody reads them here.
Error.stackTraceLimit = 0;
require(launcher);
// It also makes several calls to the engine for each resource, only to log what it is doing.
require(join(sdk, "log")).debug = async (): Promise<void> => {};

// All outputs of another stack come from one resource. Each gets one of its own, so that they can be told apart.
const { all, CustomResource, StackReference }: typeof Pulumi = require(sdk);
class StackOutput extends CustomResource {
  declare readonly value: Pulumi.Output<unknown>;
}
function stackOutput(this: Pulumi.StackReference, name: Pulumi.Input<string>): Pulumi.Output<unknown> {
  const label = typeof name === "string" ? name : "an output";
  return new StackOutput(STACK_OUTPUT, label, { stack: this.name, value: undefined }, { parent: this }).value;
}
// An unknown Output would be undefined when awaited, so these give a mark.
async function stackValue(this: Pulumi.StackReference, name: Pulumi.Input<string>): Promise<string> {
  const [stack, label] = await new Promise<string[]>((resolve) => all([this.id, name]).apply(resolve));
  return unknownFrom(`${label} of StackReference ${stack}`);
}
Object.assign(StackReference.prototype, {
  getOutput: stackOutput,
  requireOutput: stackOutput,
  getOutputValue: stackValue,
  requireOutputValue: stackValue,
  async getOutputDetails(this: Pulumi.StackReference, name: string) {
    return { value: await stackValue.call(this, name) };
  },
});
