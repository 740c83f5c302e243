// Runs a stack's program in this process, under Pulumi's mocks.
import { dirname, join, resolve, sep } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import type { Stack } from "../../table/files/stack";
import { nearest } from "../../text/suggest";
import { configOf } from "./evaluate";
import { Registry } from "./registry";
import { openStack } from "./stacks";

export interface MockStackOptions {
  /** Default: prod, or the only one. */
  readonly stack?: string;
  /** A folder in the Pulumi project. Default: the working directory. */
  readonly cwd?: string;
  /** Replaces keys of the stack's config, such as a secret, which is otherwise a placeholder. */
  readonly config?: Readonly<Record<string, unknown>>;
  /** Outputs to give a resource, beside its inputs and those that can be told without Google. */
  readonly newResource?: (resource: pulumi.runtime.MockResourceArgs) => pulumi.Inputs | undefined;
  /** Fields to add to the answer of a look-up. */
  readonly call?: (lookUp: pulumi.runtime.MockCallArgs) => pulumi.Inputs | undefined;
}

export interface MockedResource {
  /** Such as `gcp:pubsub/subscription:Subscription`. */
  readonly type: string;
  readonly name: string;
  /** Plain values, with secrets in clear. */
  readonly inputs: pulumi.Inputs;
  readonly protect: boolean;
}

export interface MockedStack {
  /** All that a provider would be asked to create, so no component. */
  readonly resources: readonly MockedResource[];
  /** What the program exports, as plain values. */
  readonly outputs: pulumi.Inputs;
  /** Finds one by its type, or the last word of that, and its name. Throws if there is none. */
  resource(this: void, type: string, name: string): MockedResource;
}

/** Pulumi's mocks and config belong to the whole process. */
const oneAtATime = pLimit(1);

/** Runs the stack's own program with its own config. A program in TypeScript needs the test runner to load ts-node. */
export async function mockStack(options: MockStackOptions = {}): Promise<MockedStack> {
  const { resources, outputs } = await oneAtATime(() => run(options));
  const resource = (type: string, name: string): MockedResource => {
    const ofType = resources.filter((each) => each.type === type || each.type.endsWith(`:${type}`));
    const found = ofType.find((each) => each.name === name);
    if (found) return found;
    const close = nearest(name, new Set(ofType.map((each) => each.name)));
    throw new Error(`the program declares no ${type} called ${name}${close ? `; did you mean ${close}?` : ""}`);
  };
  return { resources, outputs, resource };
}

async function run(options: MockStackOptions): Promise<Omit<MockedStack, "resource">> {
  const { stack, directory } = openStack(options.stack, options.cwd);
  const { main = ".", runtime } = stack.program;
  if (runtime !== "nodejs") throw new Error(`the stack's runtime is ${runtime}, and only nodejs can be run here`);
  const entry = require.resolve(resolve(directory, main));

  const resources: MockedResource[] = [];
  const protection = new Protection();
  const { config, secretKeys } = configOf(stack, options.config);
  await pulumi.runtime.setMocks(mocksFor(stack, options, resources, protection), stack.projectName, stack.name);
  pulumi.runtime.setAllConfig(config, secretKeys);

  const before = { cwd: process.cwd(), modules: new Set(Object.keys(require.cache)) };
  process.chdir(dirname(entry));
  try {
    return { resources, outputs: await runToEnd(entry, protection) };
  } finally {
    process.chdir(before.cwd);
    for (const file of Object.keys(require.cache))
      if (!before.modules.has(file) && isOfOneRun(file)) delete require.cache[file];
  }
}

/**
 * An error inside an `apply` leaves Pulumi waiting for ever, and shows only as unhandled rejections. For this run they
 * are taken from the test runner, which would blame them on later tests too.
 */
async function runToEnd(entry: string, protection: Protection): Promise<pulumi.Inputs> {
  const runners = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection");
  try {
    return await new Promise((succeed, fail) => {
      process.on("unhandledRejection", fail);
      const outputs = pulumi.runtime.runInPulumiStack(() => {
        pulumi.runtime.registerStackTransformation(protection.note);
        return load(entry);
      });
      outputs.then((values) => pulumi.runtime.disconnect().then(() => succeed(values ?? {}))).catch(fail);
    });
  } finally {
    await nextTurn();
    process.removeAllListeners("unhandledRejection");
    for (const listener of runners) process.on("unhandledRejection", listener);
  }
}

/** A program may export its outputs, or a function that gives them. */
async function load(entry: string): Promise<unknown> {
  delete require.cache[entry];
  const exported: unknown = require(entry);
  return typeof exported === "function" ? exported() : exported;
}

const COMPONENTS = join(__dirname, "../../components", sep);

/** The user's modules declare resources as they load, and the components start to watch for providers. */
function isOfOneRun(file: string): boolean {
  return !file.includes(`${sep}node_modules${sep}`) || file.startsWith(COMPONENTS);
}

function mocksFor(
  stack: Stack,
  { newResource, call }: MockStackOptions,
  resources: MockedResource[],
  protection: Protection,
): pulumi.runtime.Mocks {
  const registry = new Registry("", stack.project ?? "");
  return {
    newResource(args) {
      const { type, name, custom = false, provider = "" } = args;
      const entries = Object.entries(args.inputs).map(([key, value]) => [key, pulumi.runtime.unwrapRpcSecret(value)]);
      const inputs = Object.fromEntries(entries);
      if (custom && !type.startsWith("pulumi:")) resources.push({ type, name, inputs, protect: protection.of(args) });
      const known = registry.register({ type, name, custom, provider, inputs, parent: "" });
      const given = newResource?.({ ...args, inputs });
      return { id: given?.id ?? (known.id || args.id || name), state: { ...known.outputs, ...given } };
    },
    call: (args) => ({ ...registry.lookUp(args.token, args.inputs, args.provider ?? ""), ...call?.(args) }),
  };
}

/** Pulumi's mocks are not told a resource's options. */
class Protection {
  private readonly resources = new Set<pulumi.Resource | undefined>();
  private readonly names = new Set<string>();

  readonly note: pulumi.ResourceTransformation = ({ resource, type, name, opts }) => {
    if (!(opts.protect ?? this.resources.has(opts.parent))) return undefined;
    this.resources.add(resource);
    this.names.add(`${type} ${name}`);
    return undefined;
  };

  of({ type, name }: pulumi.runtime.MockResourceArgs): boolean {
    return this.names.has(`${type} ${name}`);
  }
}
