// From a constructor's arguments to a resolved row or table. table/ checks them, and fills in the defaults.
import { channel } from "node:diagnostics_channel";
import * as pulumi from "@pulumi/pulumi";
import type { ResolvedTable } from "../../model/resolved";
import { missingSecrets } from "../../table/files/config";
import { formatProblem, throwErrors } from "../../table/problems";
import { RESOLUTIONS_CHANNEL, type Resolution } from "../../table/resolve/resolution";
import type { StandaloneInput, StandaloneResolution } from "../../table/resolve/standalone";
import { resolveTable } from "../../table/resolve/table";
import type { MessagingArgs, StandaloneArgs } from "../args/table";
import { Access } from "../resources/access";
import type { Shared } from "../resources/shared";
import { asRunError, configValue, defaultProject, isOnSandbox, readProjectFile } from "./config";
import { Outputs, requirePlain } from "./outputs";

/** What a component is built from. Its parent passes one as its arguments, or else it prepares its user's into one. */
export class Prepared<Parts> {
  constructor(
    readonly parts: Parts,
    /** Takes the component itself, since a lone one is the parent of what it would share in a table. */
    readonly sharedFor: (component: pulumi.Resource) => Shared,
  ) {}
}

export function prepareTable(
  args: MessagingArgs,
  opts: pulumi.ComponentResourceOptions | undefined,
): { table: ResolvedTable; outputs: Outputs } {
  requirePlain({ project: args.project, table: args.table, overrides: args.overrides });
  const project = args.project ?? defaultProject(opts);
  const outputs = new Outputs(project ?? "");
  const { resolved } = accepted(() => {
    const resolution = resolveTable({
      project,
      table: outputs.hide(args.table),
      overrides: outputs.hide(args.overrides),
      readFile: readProjectFile,
      isSandbox: isOnSandbox(),
    });
    const missing = missingSecrets(resolution.resolved, (key) => configValue(key) !== undefined);
    return { ...resolution, problems: [...resolution.problems, ...missing] };
  });
  return { table: resolved, outputs };
}

/** For a component outside a table. A subscription has `inherited` from its topic. */
export function prepareAlone<Parts>(
  name: string,
  args: StandaloneArgs,
  opts: pulumi.ComponentResourceOptions | undefined,
  resolve: (input: StandaloneInput) => StandaloneResolution<Parts>,
  inherited?: Shared,
): Prepared<Parts> {
  const {
    project: givenProject,
    adopt = false,
    serviceAgent,
    channels = inherited?.channels ?? {},
    quarantineBucket = inherited?.quarantineBucket,
    ...keys
  } = args;
  requirePlain({ project: givenProject, adopt, channels });
  const project = givenProject ?? defaultProject(opts);
  const outputs = new Outputs(project ?? "", inherited?.outputs);
  const { parts, resolved } = accepted(() =>
    resolve({
      name,
      keys: outputs.hide(keys, [name]),
      project,
      adopt,
      channels: Object.keys(channels),
      readFile: readProjectFile,
      isSandbox: isOnSandbox(),
    }),
  );
  return new Prepared(parts, (component) => {
    const access = Access.forOne(component, name, resolved.project, outputs, serviceAgent);
    return { access, outputs, channels, quarantineBucket, schemas: new Map() };
  });
}

/** Throws on an error and logs the warnings. `check`, `diff` and `rehearse` listen while they run the program. */
function accepted<R extends Resolution>(resolve: () => R): R {
  return asRunError(() => {
    const resolution = resolve();
    const { resolved, problems, allowed } = resolution;
    channel(RESOLUTIONS_CHANNEL).publish({ resolved, problems, allowed } satisfies Resolution);
    throwErrors(problems);
    const warnings = problems.filter(({ severity }) => severity === "warning");
    if (warnings.length > 0) void pulumi.log.warn(warnings.map(formatProblem).join("\n"));
    return resolution;
  });
}
