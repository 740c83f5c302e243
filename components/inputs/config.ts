import * as pulumi from "@pulumi/pulumi";
import { fullKey } from "../../table/files/config";
import { findProject, onDisk, type Folder } from "../../table/files/folder";
import { TableError } from "../../table/problems";

export function configValue(key: string): string | undefined {
  return pulumi.runtime.getConfig(fullKey(key, pulumi.getProject()));
}

/** The config key's value, which stays encrypted in the state. */
export function secretFrom(key: string): pulumi.Output<string> {
  const [namespace, name = ""] = fullKey(key, pulumi.getProject()).split(":");
  return new pulumi.Config(namespace).requireSecret(name);
}

export function projectFolder(): Folder {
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
