// Hands the program to Pulumi's own launcher, so that it is loaded as `pulumi up` loads it, and reports what our
// components planned. The arguments are the launcher's.
import { subscribe } from "node:diagnostics_channel";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { format } from "node:util";
import type * as Pulumi from "@pulumi/pulumi";
import { RESOLUTIONS_CHANNEL } from "../../model/resolved";
import { unknownFrom } from "../../model/unknown";
import type { Resolution } from "../../table/resolve/table";
import { STACK_OUTPUT } from "./registry";

export interface Ending {
  readonly resolutions: readonly Resolution[];
  readonly error?: string;
}

const resolutions: Resolution[] = [];
subscribe(RESOLUTIONS_CHANNEL, (resolution) => resolutions.push(resolution as Resolution));

function end(error?: unknown): void {
  const message = error === undefined ? undefined : error instanceof Error ? error.message : format(error);
  // After an exit with 0, Pulumi would blame the resources that an error cut short on leaked promises.
  process.send!({ resolutions, error: message } satisfies Ending, () => message === undefined || process.exit(1));
}
process
  .on("uncaughtException", end)
  .on("unhandledRejection", end)
  .once("beforeExit", () => end());

// The program's own copy, as the language host would choose. One that has none shares ours.
const sdk = dirname(require.resolve("@pulumi/pulumi/package.json", { paths: [process.cwd(), __dirname] }));
const launcher = join(sdk, "cmd/run/index.js");
if (!existsSync(launcher)) throw new Error(`this version of @pulumi/pulumi has no launcher at ${launcher}`);
// Nobody reads the traces that Pulumi keeps.
Error.stackTraceLimit = 0;
require(launcher);

// All outputs of another stack come from one resource. Each gets one of its own, so that they can be told apart.
const { all, CustomResource, StackReference } = require(sdk) as typeof Pulumi;
class StackOutput extends CustomResource {
  declare readonly value: Pulumi.Output<unknown>;
}
function stackOutput(this: Pulumi.StackReference, name: Pulumi.Input<string>): Pulumi.Output<unknown> {
  const label = typeof name === "string" ? name : "an output";
  return new StackOutput(STACK_OUTPUT, label, { stack: this.name, value: undefined }, { parent: this }).value;
}
// Awaited, an unknown Output would be undefined.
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
