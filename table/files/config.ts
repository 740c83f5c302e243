import { LOOPBACK_URL } from "../../model/names";
import type { ResolvedTable } from "../../model/resolved";
import { nearest } from "../../text/suggest";
import { SECURE_VALUE } from "../layers";
import { TableError, type Layer, type Problem } from "../problems";
import type { Folder } from "./folder";
import { TableFiles } from "./table-files";

/** A stack's config by full key, such as `gcp:project`, with maps and lists decoded. */
export type Config = Readonly<Record<string, unknown>>;

export interface ConfiguredTable {
  readonly table: unknown;
  readonly overrides: unknown;
  /** Set when `table` names files. */
  readonly file?: TableFiles;
}

const LAYERS: readonly Layer[] = ["table", "overrides"];

/** Finds the table in a stack's config. The Pulumi program and the commands both read it this way. */
export function tableInConfig(
  config: Config,
  projectName: string,
  folder: Folder,
  secretKeys: readonly string[] = [],
): ConfiguredTable {
  for (const key of Object.keys(config)) {
    const name = key.slice(key.lastIndexOf(":") + 1);
    const meant = nearest(name, ["overrides"]);
    if (meant && key !== `${projectName}:${meant}`)
      throw TableError.at([key], `this key would be ignored, use ${projectName}:${meant}`);
  }
  const secret = LAYERS.find((layer) => secretKeys.includes(`${projectName}:${layer}`));
  if (secret) throw TableError.at([`${projectName}:${secret}`], SECURE_VALUE);

  const table = config[`${projectName}:table`];
  const overrides = config[`${projectName}:overrides`];
  if (!table) throw TableError.at(["table"], "missing, write it in Pulumi.yaml under config.table.value");
  if (typeof table !== "string" && !Array.isArray(table)) return { table, overrides };
  const patterns: unknown[] = [table].flat();
  if (
    patterns.length === 0 ||
    !patterns.every((each): each is string => typeof each === "string" && !each.includes("\n"))
  ) {
    const got = typeof table === "string" ? "a block of text" : "a list that is not of paths";
    throw TableError.at([`${projectName}:table`], `got ${got}, write a map or the path of a file, or a list of paths`);
  }
  const file = new TableFiles(
    folder,
    patterns.map((pattern) => pattern.trim()),
  );
  return { table: file.value, overrides, file };
}

export const SANDBOX_KEY = "gcp:pubsubCustomEndpoint";

/** Takes the value of `SANDBOX_KEY`. */
export function pointsAtSandbox(endpoint: unknown): boolean {
  return typeof endpoint === "string" && LOOPBACK_URL.test(endpoint);
}

export function fullKey(key: string, projectName: string): string {
  return key.includes(":") ? key : `${projectName}:${key}`;
}

/** An error for each `secretFrom` that names a config key which is not set. */
export function missingSecrets({ channels, subscriptions }: ResolvedTable, isSet: (key: string) => boolean): Problem[] {
  const uses = [
    ...channels.map(({ name, secretFrom }) => ({ at: ["channels", name], key: secretFrom })),
    ...subscriptions.map(({ row, push }) => ({ at: ["subscriptions", row, "push"], key: push?.secretFrom })),
  ];
  // The key is not quoted, in case it is the secret itself.
  const message = "the config key that it names is not set in this stack; run `pulumi config set --secret KEY`";
  return uses
    .filter(({ key }) => key && !isSet(key))
    .map(({ at }) => ({ severity: "error", path: [...at, "secretFrom"], message }));
}
