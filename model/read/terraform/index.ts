// Reads `terraform show -json` and `tofu show -json`.
import { fieldAt, type Json } from "../../fields";
import type { Declaration, Declared } from "../../topology";
import { unknownFrom } from "../../unknown";
import { TYPES } from "../declared";
import { linkedValues, withoutGuessedLoop } from "../links";
import { NotAPlan, type ToolPlan } from "../tool-plan";
import { Configuration, sourceBlockOf } from "./configuration";
import type { ResourceChange, StateModule, StateResource, TerraformPlan } from "./json";
import { pulumiTypeOf } from "./types";
import { convert, hiding, secretsIn, type Marks, type PlannedValue } from "./values";

interface TypedChange extends ResourceChange {
  readonly pulumiType: string;
}

function stepOf({ change: { actions } }: ResourceChange): Declaration["step"] {
  if (actions.length > 1) return "replace";
  return actions[0] === "create" || actions[0] === "update" ? actions[0] : "keep";
}

export function readTerraformPlan(plan: TerraformPlan): ToolPlan {
  const all = (plan.resource_changes ?? []).filter(({ deposed }) => !deposed);
  const existing = all.filter(({ mode, change }) => mode === "managed" && change.before);
  const state = resourcesIn(plan.prior_state?.values?.root_module);
  const managed = state.filter(({ mode, deposed_key: deposed }) => mode === "managed" && !deposed);
  if (!plan.errored && existing.length < managed.length)
    throw new NotAPlan("it lacks some resources, as with -target", "terraform");

  const root = plan.configuration?.root_module ?? {};
  const configuration = new Configuration(
    root,
    all.filter(({ change }) => change.after),
  );
  // These include what an earlier replacement left behind, which is deleted now with whatever it still holds.
  const changes = (plan.resource_changes ?? []).flatMap((each): TypedChange[] => {
    const type = pulumiTypeOf(each);
    return type ? [{ ...each, pulumiType: type }] : [];
  });
  const projects = providersProjects(changes, configuration);
  const text = hiding([
    ...changes
      .flatMap(({ change }) => [
        secretsIn(change.before, change.before_sensitive),
        secretsIn(change.after, change.after_sensitive),
      ])
      .flat(),
    ...Object.entries(plan.variables ?? {}).flatMap(([name, { value }]) =>
      secretsIn(value, root.variables?.[name]?.sensitive),
    ),
  ]);

  const declare = (change: TypedChange, value: PlannedValue, unknown: Marks["unknown"]): Declared => {
    const { actions } = change.change;
    const address = change.deposed ? `${change.address} (deposed ${change.deposed})` : change.address;
    const instance = configuration.instanceOf(change);
    const provider = instance.block.provider_config_key;
    const project = text(projects.get(provider) ?? unknownFrom("the provider's project"), false);
    const inputs: Json = { project, name: address, ...(convert(value, { text, unknown }) as Json) };
    const isRetained = inputs.deletionPolicy === "ABANDON" || actions.includes("forget");
    return {
      type: change.pulumiType,
      address,
      name: address,
      aliases: [],
      inputs,
      isRetained,
      protect: inputs.deletionPolicy === "PREVENT",
      block: sourceBlockOf(instance, change),
    };
  };
  const planned = (each: TypedChange, sources?: ReadonlyMap<string, Declared>): Declared => {
    const instance = configuration.instanceOf(each);
    const { after: value, after_unknown: unknown, after_sensitive: sensitive } = each.change;
    const resolve: Marks["unknown"] = (path, expression) => {
      const field = path.slice(path.lastIndexOf(".") + 1);
      const behind = sources && configuration.sourcesOf(expression, instance)?.map((address) => sources.get(address));
      const values = behind?.every((source) => source !== undefined) ? linkedValues(field, behind) : undefined;
      const mark = unknownFrom(`${path} of ${each.address}`);
      // Google refuses a short name here, and the plan does not show whether text stands before the name.
      if (field === "deadLetterTopic" && configuration.readsOnlyAName(expression, instance)) return mark;
      // One unknown member hides the whole set, and the plan does not show the literals beside it.
      if (field === "members" && values && fieldAt(unknown, "members") === true) return [...values, mark];
      if (field.endsWith("s") && values) return values;
      return values?.length === 1 ? values[0] : mark;
    };
    return {
      ...declare(each, { value, unknown, sensitive, expression: instance.block.expressions }, resolve),
      step: stepOf(each),
    };
  };

  // Terraform says whether a plan is complete. OpenTofu does not, so there a first plan is held against its configuration.
  const [unplanned] = managed.length === 0 && !plan.complete ? configuration.unplanned() : [];
  const remaining = changes.filter(({ change, deposed }) => change.after && !deposed);
  // An unknown ID is filled in from the resource that it refers to, so each resource is read twice.
  const firstReadings = remaining.map((each) => [each, planned(each)] as const);
  const unlinked = new Map(firstReadings.map(([{ address }, first]) => [address, first]));
  const linked = firstReadings.map(([each, first]) => withoutGuessedLoop(planned(each, unlinked), first));
  return {
    tool: "terraform",
    before: changes
      .filter(({ change }) => change.before)
      .map((each) => declare(each, { value: each.change.before, sensitive: each.change.before_sensitive }, String)),
    after: [...linked, ...projectsLookedUp(state, text)],
    lacks: unplanned ?? (plan.complete === false ? "some resources" : undefined),
    scripts: configuration.scripts(),
    failure: plan.errored ? "the plan is marked as errored; its own output says why" : undefined,
    unseen: [],
  };
}

function resourcesIn({ resources = [], child_modules: children = [] }: StateModule = {}): StateResource[] {
  return [...resources, ...children.flatMap(resourcesIn)];
}

/** The data source `google_project` tells a project's number. One that has been read is only in the state. */
function projectsLookedUp(state: readonly StateResource[], text: Marks["text"]): Declared[] {
  return state
    .filter(({ mode, type }) => mode === "data" && type === "google_project")
    .map(({ address = "", values = {} }) => {
      const [projectId, number] = [values.project_id, values.number].map((value) => text(String(value), false));
      const inputs = { project: projectId, name: address, projectId, number };
      return { type: TYPES.project, address, name: address, aliases: [], protect: false, inputs };
    });
}

/** By the provider's key. Its project may come from the environment, so it is read off a resource that names none. */
function providersProjects(
  changes: readonly ResourceChange[],
  configuration: Configuration,
): Map<string | undefined, string> {
  const projects = new Map<string | undefined, string>();
  for (const each of changes) {
    const { provider_config_key: provider, expressions } = configuration.instanceOf(each).block;
    const { project } = each.change.after ?? {};
    if (typeof project === "string" && !(expressions?.project && projects.has(provider)))
      projects.set(provider, project);
  }
  return projects;
}
