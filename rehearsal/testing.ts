// `reliable-pubsub/testing`: your stack in a sandbox, or under Pulumi's mocks, for your own tests.
import { projectOf } from "../model/paths";
import { readStackOrTable, requireWhole } from "../review/program";
import { openStack } from "../review/program/stacks";
import { startSandbox, type Sandbox, type SandboxOptions } from "../sandbox";
import { deploy } from "./deploy";
import { outputsOf, type StackOutputs } from "./outputs";

export { testEvent, type TestEventFields } from "../client/testing";
export { mockStack, type MockedResource, type MockedStack, type MockStackOptions } from "../review/program/mocks";

export interface StackOptions extends SandboxOptions {
  /** Default: prod, or the only one. */
  readonly stack?: string;
  /** A folder in the Pulumi project. Default: the working directory. */
  readonly cwd?: string;
}

export interface RunningStack extends Sandbox, StackOutputs {
  readonly project: string;
}

/** Runs the stack's program. Outputs that only a real deployment can tell get stand-ins. Call `close()` when you are done. */
export async function startStack({
  stack: asked,
  cwd = ".",
  as,
  ...options
}: StackOptions = {}): Promise<RunningStack> {
  const { stack, directory } = openStack(asked, cwd);
  const reading = requireWhole(await readStackOrTable(stack, directory));
  const sandbox = await startSandbox(options);
  const { topology } = await deploy(reading, sandbox).catch(async (error: unknown) => {
    await sandbox.close();
    throw error;
  });
  sandbox.actAs(as);
  const project = projectOf([...topology.subscriptions, ...topology.topics][0]?.path ?? "");
  return Object.assign(sandbox, { project }, outputsOf(reading.tables, topology, options.speed));
}
