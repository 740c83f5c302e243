// Reads `pulumi preview --json`.
import type { Json } from "../fields";
import type { Declaration, Declared } from "../topology";
import { isUnknown, SECRET, unknownFrom } from "../unknown";
import { TYPES } from "./declared";
import { linkedValues } from "./links";
import { addressOfUrn, marked } from "./pulumi-values";
import { NotAPlan, type ToolPlan } from "./tool-plan";

interface State {
  readonly urn: string;
  readonly type: string;
  readonly custom?: boolean;
  readonly provider?: string;
  readonly protect?: boolean;
  readonly retainOnDelete?: boolean;
  readonly inputs?: Json;
  readonly outputs?: Json;
  readonly propertyDependencies?: Readonly<Record<string, readonly string[] | null>>;
  readonly sourcePosition?: string;
}

interface Step {
  readonly op: string;
  readonly urn: string;
  readonly oldState?: State;
  readonly newState?: State;
}

export interface Preview {
  readonly config?: Json;
  readonly steps?: readonly Step[];
  readonly diagnostics?: readonly { readonly severity: string; readonly message?: string }[];
  readonly changeSummary?: Readonly<Record<string, number>>;
}

/** By the engine's `op`. The others are parts of these, or only read. */
const STEPS: Record<string, Declaration["step"]> = {
  same: "keep",
  import: "keep",
  update: "update",
  create: "create",
  replace: "replace",
  "import-replacement": "replace",
};
const OUTPUTS_ONLY = /^(__|(id|etag|timeouts|effectiveLabels|pulumiLabels|creationRecords|verificationStatus)$)/;
/** Left out of a program, these keep the value that they have. */
const KEPT = ["ackDeadlineSeconds", "expirationPolicy", "messageStoragePolicy", "name", "project"];
const INSIDE_APPLY =
  "what the program declares inside `apply` on a value that is not known yet; preview again once it is deployed";

export function readPreview({ config = {}, steps = [], diagnostics = [], changeSummary = {} }: Preview): ToolPlan {
  if (changeSummary.same && !steps.some(({ op, newState }) => op === "same" && newState?.custom)) {
    if (changeSummary.same > steps.filter(({ op }) => op === "same").length)
      throw new NotAPlan("it lacks the unchanged resources", "pulumi");
  }
  const states = steps.flatMap(({ oldState, newState }) => newState ?? oldState ?? []);
  const holders = states.filter(({ type }) => type === TYPES.subscription || type === TYPES.topic);
  if (holders.length > 0 && !holders.some(({ inputs = {} }) => Object.keys(inputs).length > 0))
    throw new NotAPlan("it lacks the resources' arguments, as with --suppress-outputs", "pulumi");

  const projects = new Map(states.map(({ urn, inputs }) => [urn, inputs?.project]));
  const declare = (urn: string, state: State, fields: Json): Declared => {
    const { type, provider = "", protect = false, retainOnDelete, sourcePosition = "" } = state;
    const name = urn.split("::").slice(3).join("::");
    const project =
      projects.get(provider.slice(0, provider.lastIndexOf("::"))) ??
      config["gcp:project"] ??
      unknownFrom("the provider's project");
    const inputs = Object.entries({ project, name, ...fields })
      .filter(([key]) => !OUTPUTS_ONLY.test(key))
      .map(([key, value]) => [key, marked(value, () => sourceOf(state, key))]);
    const [, file, line, column] = /^project:\/\/\/((?!.*node_modules).+)#(\d+),(\d+)$/.exec(sourcePosition) ?? [];
    return {
      type,
      name,
      address: addressOfUrn(urn),
      aliases: [],
      inputs: Object.fromEntries(inputs) as Json,
      protect: protect || fields.deletionPolicy === "PREVENT",
      isRetained: retainOnDelete || fields.deletionPolicy === "ABANDON",
      position: file ? { file: decodeURIComponent(file), line: Number(line), column: Number(column) } : undefined,
    };
  };

  const [before, after] = [new Map<string, Declared>(), new Map<string, Declared>()];
  const planned = steps.filter(
    ({ op, oldState, newState }) => (newState ?? oldState)?.custom && (op in STEPS || op === "delete"),
  );
  for (const { op, urn, oldState, newState } of planned) {
    const live = oldState && liveFields(oldState);
    if (oldState) before.set(urn, declare(urn, oldState, live!));
    if (!newState || op === "delete") continue;
    const kept =
      op === "update" ? Object.fromEntries(KEPT.flatMap((key) => (live?.[key] ? [[key, live[key]]] : []))) : {};
    const fields = op === "same" && live ? live : { ...kept, ...newState.inputs };
    after.set(urn, { ...declare(urn, newState, fields), step: STEPS[op] });
  }

  const dependencies = new Map(planned.map(({ urn, newState }) => [urn, newState?.propertyDependencies ?? {}]));
  const linked = [...after].map(([urn, each]) =>
    withLinks(each, (key) => dependencies.get(urn)![key]?.map((other) => after.get(other))),
  );
  return {
    tool: "pulumi",
    before: [...before.values()].filter(isResource),
    after: linked.filter(isResource),
    failure: diagnostics
      .find(({ severity }) => severity === "error")
      ?.message?.replace(/^error: /, "")
      .trim(),
    unseen: [
      ...(linked.some(({ step }) => step === "create") ? [INSIDE_APPLY] : []),
      ...(states.some(({ type }) => type.startsWith("google-native:pubsub"))
        ? ["the resources of the google-native provider"]
        : []),
    ],
  };
}

const isResource = ({ type }: Declared): boolean => !type.startsWith("pulumi:");

/** What Google held at the last refresh. Where a whole output is secret, its input tells more. */
function liveFields({ inputs = {}, outputs = {} }: State): Json {
  const known = Object.entries(outputs).filter(([key, value]) =>
    value === "[secret]" ? !(key in inputs) : value !== null || key !== "project",
  );
  return { ...inputs, ...Object.fromEntries(known) };
}

function sourceOf({ urn, propertyDependencies }: State, key: string): string {
  const nameOf = (each: string): string => each.split(":").slice(-3).join(" ").replace("  ", " ");
  return propertyDependencies?.[key]?.map(nameOf).join(", ") || `${key} of ${nameOf(urn)}`;
}

/** The engine says which resources are behind each argument, though not which part of it each is behind. */
function withLinks(declared: Declared, behind: (key: string) => (Declared | undefined)[] | undefined): Declared {
  const link = (value: unknown, field: string, sources: Declared[]): unknown => {
    if (Array.isArray(value) && value.some(isUnknown)) {
      const values = linkedValues(field, sources);
      return values && values.length >= value.filter(isUnknown).length
        ? [...new Set([...value.filter((each) => !isUnknown(each)), ...values])]
        : value;
    }
    if (Array.isArray(value)) return value.map((each) => link(each, field, sources));
    if (typeof value === "object" && value)
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, link(each, key, sources)]));
    const values = isUnknown(value) && value !== SECRET ? linkedValues(field, sources) : undefined;
    // A whole list that is not known may also hold literals.
    if (values && field === "members") return [...values, value];
    return values?.length === 1 ? values[0] : value;
  };
  const inputs = Object.entries(declared.inputs).map(([key, value]) => {
    const sources = behind(key) ?? [];
    return [key, sources.length > 0 && sources.every((each) => each !== undefined) ? link(value, key, sources) : value];
  });
  return { ...declared, inputs: Object.fromEntries(inputs) as Json };
}
