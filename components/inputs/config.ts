// What a program takes from its stack: the config, the project's files and the provider's project.
import * as pulumi from "@pulumi/pulumi";
import { fullKey, pointsAtSandbox, SANDBOX_KEY, tableInConfig } from "../../table/files/config";
import { findProject, onDisk, type Folder } from "../../table/files/folder";
import { TableError } from "../../table/problems";
import type { MessagingArgs } from "../args/table";
import { isSecretConfig } from "./private-api";

/** The arguments for `Messaging` from the stack's config keys `table` and `overrides`. */
export function readStackTable(): MessagingArgs {
  const raw = pulumi.runtime.allConfig();
  const config = Object.fromEntries(Object.entries(raw).map(([key, text]) => [key, decode(text)]));
  const secretKeys = Object.keys(raw).filter(isSecretConfig);
  const { table, overrides } = asRunError(() =>
    tableInConfig(config, pulumi.getProject(), projectFolder(), secretKeys),
  );
  // `Messaging` checks them.
  return { table, overrides } as MessagingArgs;
}

/** Pulumi passes maps as JSON, and text as it is. */
function decode(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function configValue(key: string): string | undefined {
  return pulumi.runtime.getConfig(fullKey(key, pulumi.getProject()));
}

/** The config key's value, which stays encrypted in the state. */
export function secretFrom(key: string): pulumi.Output<string> {
  const [namespace, name = ""] = fullKey(key, pulumi.getProject()).split(":");
  return new pulumi.Config(namespace).requireSecret(name);
}

export function isOnSandbox(): boolean {
  return pointsAtSandbox(configValue(SANDBOX_KEY));
}

export function readProjectFile(file: string): string {
  return projectFolder().read(file);
}

function projectFolder(): Folder {
  return onDisk(findProject(".") ?? ".");
}

/** Pulumi prints a `RunError` without a stack trace. */
export function asRunError<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof TableError ? new pulumi.RunError(error.message) : error;
  }
}

// A provider gives its project back only as an Output, which is too late for names and filters. So each provider's
// arguments are noted as it is made.
const providersProjects = new Map<pulumi.Resource, string>();
try {
  pulumi.runtime.registerStackTransformation(({ type, resource, props }) => {
    if (type === "pulumi:providers:gcp" && typeof props.project === "string")
      providersProjects.set(resource, props.project);
    return undefined;
  });
} catch {
  // Outside a stack, as under mocks, there is no provider to learn from.
}

/** The stack's `gcp:project`, or else that of an explicit provider which was made after this package was loaded. */
export function defaultProject(opts: pulumi.ComponentResourceOptions = {}): string | undefined {
  const { provider, providers = [], parent } = opts;
  const explicit = [provider, ...Object.values(providers), parent?.getProvider("gcp:pubsub/topic:Topic")];
  const ofProviders = explicit.map((each) => each && providersProjects.get(each));
  return new pulumi.Config("gcp").get("project") ?? ofProviders.find(Boolean);
}
