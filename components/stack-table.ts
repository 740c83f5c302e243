import * as pulumi from "@pulumi/pulumi";
import { tableInConfig } from "../table/files/config";
import type { MessagingArgs } from "./args";
import { asRunError, projectFolder } from "./inputs/config";
import { isSecretConfig } from "./inputs/private-api";

/** The arguments for `Messaging` from the stack's config keys `table`, `overrides` and `gcp:project`. */
export function readStackTable(): MessagingArgs {
  const raw = pulumi.runtime.allConfig();
  const keys = Object.keys(raw);
  const config = Object.fromEntries(keys.map((key) => [key, decode(raw[key]!)]));
  const { table, overrides } = asRunError(() =>
    tableInConfig(config, pulumi.getProject(), projectFolder(), keys.filter(isSecretConfig)),
  );
  return { table, overrides } as MessagingArgs;
}

/** Pulumi passes maps as JSON, and text as it is. */
function decode(value: string): unknown {
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}
