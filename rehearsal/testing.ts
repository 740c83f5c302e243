// `reliable-pubsub/testing`: a sandbox with your stack in it, for your own tests.
import { projectOf, subscriptionPath, topicPath } from "../model/paths";
import { mergeTables } from "../model/resolved";
import { byPath } from "../model/topology";
import { readStack, requireWhole } from "../review/program";
import { openStack } from "../review/program/stacks";
import { startSandbox, type Sandbox, type SandboxOptions } from "../sandbox";
import { clientSettings, type ClientSettings } from "../table/expand/client-settings";
import { deploy } from "./deploy";

export { testEvent, type TestEventFields } from "../client/testing";

export interface StackOptions extends SandboxOptions {
  /** Default: prod, or the only one. */
  readonly stack?: string;
  /** A folder in the Pulumi project. Default: the working directory. */
  readonly cwd?: string;
}

export interface RunningStack extends Sandbox {
  readonly project: string;
  /** As in the stack's outputs: each topic's full name, by row. */
  readonly topics: Record<string, string>;
  /** As in the stack's outputs: each row's options for the client. With a `speed`, they pass it on. */
  readonly subscriptions: Record<string, ClientSettings & { readonly speed?: number }>;
}

/** Runs the stack's program. Outputs that only a real deployment can tell get stand-ins. Call `close()` when you are done. */
export async function startStack({
  stack: asked,
  cwd = ".",
  as,
  ...options
}: StackOptions = {}): Promise<RunningStack> {
  const { stack, directory } = openStack(asked, cwd);
  const reading = requireWhole(await readStack(stack, directory));
  const sandbox = await startSandbox(options);
  const { topology } = await deploy(reading, sandbox).catch(async (error: unknown) => {
    await sandbox.close();
    throw error;
  });
  sandbox.actAs(as);
  const { speed } = options;
  const deployed = byPath(topology.subscriptions);
  const topicRows = new Map(mergeTables(reading.tables).topics.map((row) => [topicPath(row.project, row.name), row]));
  const subscriptions = reading.tables.flatMap((table) =>
    table.subscriptions.map((row) => {
      const settings = clientSettings(
        row,
        topicRows.get(row.topic),
        deployed.get(subscriptionPath(row.project, row.name)),
      );
      return [row.row, { ...settings, ...(speed !== undefined && { speed }) }] as const;
    }),
  );
  const topics = [...topicRows].map(([path, { row }]) => [row, path] as const);
  return Object.assign(sandbox, {
    project: projectOf([...topology.subscriptions, ...topology.topics][0]?.path ?? ""),
    topics: Object.fromEntries(topics),
    subscriptions: Object.fromEntries(subscriptions),
  });
}
