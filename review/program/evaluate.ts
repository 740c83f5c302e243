// Runs a stack's Pulumi program as a first preview would, with no engine, provider, state or credentials.
import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Declared } from "../../model/topology";
import { SECRET, unknownFrom } from "../../model/unknown";
import { fullKey } from "../../table/files/config";
import type { Stack } from "../../table/files/stack";
import type { Ending } from "./child";
import { startMonitor } from "./monitor";
import { Registry } from "./registry";

export interface Evaluation extends Ending {
  readonly declared: readonly Declared[];
  readonly unseen: readonly string[];
}

/** Secrets are never decrypted here. The stand-in passes for a token or a URL, and its mark exempts it from checks. */
const secretStandIn = (key: string): string => `https://example.com/${key}/${SECRET}`;
const TIME_LIMIT_MINUTES = 10;

/** `directory` has the Pulumi.yaml. */
export async function evaluate(stack: Stack, directory: string): Promise<Evaluation> {
  const { main = ".", runtime } = stack.program;
  const failed = (error: string): Evaluation => ({ error, resolutions: [], declared: [], unseen: [] });
  if (runtime !== "nodejs") return failed(`its runtime is ${runtime}, and only nodejs can be run here`);
  if (!existsSync(resolve(directory, main))) return failed(`there is no ${main}, which Pulumi.yaml names as main`);

  const project = stack.project ?? unknownFrom("the provider's project");
  const registry = new Registry(`urn:pulumi:${stack.name}::${stack.projectName}::`, project);
  const monitor = await startMonitor(registry);
  try {
    const child = launch(stack, directory, monitor.address);
    let ending: Ending | undefined;
    // The first error is the cause of any later one.
    child.on("message", (message: Ending) => (ending = ending?.error ? ending : message));
    const [code] = await once(child, "close");

    const cutShort = child.killed
      ? `it ran for more than ${TIME_LIMIT_MINUTES} minutes`
      : "it exited before it had finished";
    const error =
      ending?.error ?? monitor.errors[0] ?? registry.errors[0] ?? (ending && code === 0 ? undefined : cutShort);
    return { error, resolutions: ending?.resolutions ?? [], declared: registry.declared, unseen: [...monitor.unseen] };
  } catch (error) {
    if (!(error instanceof Error && "code" in error && error.code === "E2BIG")) throw error;
    return failed("its config is too large for Pulumi to hand to a program; move the table to a file of its own");
  } finally {
    monitor.close();
  }
}

function launch(stack: Stack, directory: string, monitor: string): ChildProcess {
  const { main = ".", options } = stack.program;
  const entry = resolve(directory, main);
  const isFolder = statSync(entry).isDirectory();
  const flags = {
    monitor,
    engine: monitor,
    project: stack.projectName,
    stack: stack.name,
    "root-directory": directory,
    organization: "organization",
  };
  const args = [...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`), "--dry-run"];
  // The built file, also when this one runs from its source, as in tests.
  const compiled = join(dirname(require.resolve("reliable-pubsub/package.json")), "dist/review/program/child.js");
  return fork(compiled, [...args, isFolder ? "." : basename(entry)], {
    cwd: isFolder ? entry : dirname(entry),
    env: { ...process.env, ...environmentOf(stack) },
    execArgv: options.nodeargs?.split(/\s+/).filter(Boolean) ?? [],
    // Whatever the program prints is not our result, so it goes to standard error.
    stdio: ["ignore", 2, 2, "ipc"],
    timeout: TIME_LIMIT_MINUTES * 60_000,
  });
}

/** The stack's config as Pulumi hands it to a program. A key that is `replaced` stays a secret if it was one. */
export function configOf(
  { config, projectName }: Stack,
  replaced: Readonly<Record<string, unknown>> = {},
): { config: Record<string, string>; secretKeys: string[] } {
  const secretKeys = Object.keys(config).filter((key) => Object.hasOwn(Object(config[key]), "secure"));
  const values = [
    ...Object.entries(config),
    ...secretKeys.map((key) => [key, secretStandIn(key)] as const),
    ...Object.entries(replaced).map(([key, value]) => [fullKey(key, projectName), value] as const),
  ];
  const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return { config: Object.fromEntries(values.map(([key, value]) => [key, asText(value)])), secretKeys };
}

/** What Pulumi's language host would set. */
function environmentOf(stack: Stack): NodeJS.ProcessEnv {
  const { options } = stack.program;
  const { config, secretKeys } = configOf(stack);
  return {
    PULUMI_CONFIG: JSON.stringify(config),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(secretKeys),
    PULUMI_NODEJS_TYPESCRIPT: String(options.typescript !== false),
    PULUMI_NODEJS_TRANSPILE_ONLY: "true",
    TS_NODE_TRANSPILE_ONLY: "true",
    PULUMI_NODEJS_TSCONFIG_PATH: options.tsconfig,
    METADATA_SERVER_DETECTION: "none",
    NODE_NO_WARNINGS: "1",
  };
}
