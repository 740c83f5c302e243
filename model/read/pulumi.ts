// Reads `pulumi preview --json`.
import type { Json } from "../fields";
import type { Declaration, Declared } from "../topology";
import { isUnknown, SECRET, unknownFrom } from "../unknown";
import { TYPES } from "./declared";
import { linkedValues, withoutGuessedLoop } from "./links";
import { addressOfUrn, marked } from "./pulumi-values";
import { mayChangePubsub, NotAPlan, type ToolPlan } from "./tool-plan";

interface ResourceState {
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

interface PreviewStep {
  readonly op: string;
  readonly urn: string;
  readonly oldState?: ResourceState;
  readonly newState?: ResourceState;
}

export interface Preview {
  readonly config?: Json;
  readonly steps?: readonly PreviewStep[];
  readonly diagnostics?: readonly { readonly severity: string; readonly message?: string }[];
  readonly changeSummary?: Readonly<Record<string, number>>;
}

/** By the engine's `op`. Any other op is a part of one of these, a deletion, or only a read. */
const STEPS: Record<string, Declaration["step"]> = {
  same: "keep",
  import: "keep",
  update: "update",
  create: "create",
  replace: "replace",
  "import-replacement": "replace",
};
const OUTPUTS_ONLY = /^(__|(id|etag|timeouts|effectiveLabels|pulumiLabels|creationRecords|verificationStatus)$)/;
/** The fields that keep their live value in an update, if the program leaves them out. */
const KEPT = ["ackDeadlineSeconds", "expirationPolicy", "messageStoragePolicy", "name", "project"];
const INSIDE_APPLY =
  "what the program declares inside `apply` on a value that is not known yet; preview again once it is deployed";

export function readPreview(preview: Preview): ToolPlan {
  const { config = {}, steps = [], diagnostics = [] } = preview;
  const states = steps.flatMap(({ oldState, newState }) => newState ?? oldState ?? []);
  requireComplete(preview, states);

  const projects = new Map(states.map(({ urn, inputs }) => [urn, inputs?.project]));
  const declare = (urn: string, state: ResourceState, fields: Json): Declared => {
    // A provider is referred to by its URN and its ID.
    const provider = state.provider?.slice(0, state.provider.lastIndexOf("::")) ?? "";
    const project = projects.get(provider) ?? config["gcp:project"] ?? unknownFrom("the provider's project");
    return declaredOf(urn, state, { project, ...fields });
  };

  const before = new Map<string, Declared>();
  const after = new Map<string, Declared>();
  const dependencies = new Map<string, ResourceState["propertyDependencies"]>();
  for (const { op, urn, oldState, newState } of steps) {
    if (!(newState ?? oldState)?.custom || !(op in STEPS || op === "delete")) continue;
    if (oldState) before.set(urn, declare(urn, oldState, liveFields(oldState)));
    if (!newState || op === "delete") continue;
    after.set(urn, { ...declare(urn, newState, fieldsAfter(op, oldState, newState)), step: STEPS[op] });
    dependencies.set(urn, newState.propertyDependencies);
  }

  const linked = [...after].map(([urn, each]) => {
    const behind = (key: string) => dependencies.get(urn)?.[key]?.map((other) => after.get(other));
    return withoutGuessedLoop(withLinks(each, behind), each);
  });
  const error = diagnostics.find(({ severity }) => severity === "error");
  const hasNative = states.some(({ type }) => type.startsWith("google-native:pubsub"));
  return {
    tool: "pulumi",
    before: [...before.values()].filter(isResource),
    after: linked.filter(isResource),
    failure: error?.message?.replace(/^error: /, "").trim(),
    scripts: linked
      .filter(({ type, inputs }) => type === "command:local:Command" && mayChangePubsub(inputs.create))
      .map(({ name }) => name),
    unseen: [
      ...(linked.some(({ step }) => step === "create") ? [INSIDE_APPLY] : []),
      ...(hasNative ? ["the resources of the google-native provider"] : []),
    ],
  };
}

/** Whatever a preview leaves out would look missing. */
function requireComplete({ steps = [], changeSummary = {} }: Preview, states: readonly ResourceState[]): void {
  const unchanged = steps.filter(({ op }) => op === "same");
  if ((changeSummary.same ?? 0) > unchanged.length && !unchanged.some(({ newState }) => newState?.custom))
    throw new NotAPlan("it lacks the unchanged resources", "pulumi");
  const holders = states.filter(({ type }) => type === TYPES.subscription || type === TYPES.topic);
  if (holders.length > 0 && !holders.some(({ inputs = {} }) => Object.keys(inputs).length > 0))
    throw new NotAPlan("it lacks the resources' arguments, as with --suppress-outputs", "pulumi");
}

function declaredOf(urn: string, state: ResourceState, fields: Json): Declared {
  const { type, protect = false, retainOnDelete, sourcePosition = "" } = state;
  const name = urn.split("::").slice(3).join("::");
  const inputs = Object.entries({ name, ...fields })
    .filter(([key]) => !OUTPUTS_ONLY.test(key))
    .map(([key, value]) => [key, marked(value, () => sourceOf(state, key))]);
  const [, file, line, column] = /^project:\/\/\/((?!.*node_modules).+)#(\d+),(\d+)$/.exec(sourcePosition) ?? [];
  return {
    type,
    name,
    address: addressOfUrn(urn),
    aliases: [],
    inputs: Object.fromEntries(inputs),
    protect: protect || fields.deletionPolicy === "PREVENT",
    isRetained: retainOnDelete || fields.deletionPolicy === "ABANDON",
    position: file ? { file: decodeURIComponent(file), line: Number(line), column: Number(column) } : undefined,
  };
}

/** What Google will hold once the step is done. */
function fieldsAfter(op: string, oldState: ResourceState | undefined, { inputs }: ResourceState): Json {
  const live = oldState && liveFields(oldState);
  if (live && op === "same") return live;
  const kept = op === "update" ? Object.entries(live ?? {}).filter(([key, value]) => value && KEPT.includes(key)) : [];
  return { ...Object.fromEntries(kept), ...inputs };
}

const isResource = ({ type }: Declared): boolean => !type.startsWith("pulumi:");

/** What Google held at the last refresh. Where a whole output is secret, its input tells more. */
function liveFields({ inputs = {}, outputs = {} }: ResourceState): Json {
  const known = Object.entries(outputs).filter(([key, value]) =>
    value === "[secret]" ? !(key in inputs) : value !== null || key !== "project",
  );
  return { ...inputs, ...Object.fromEntries(known) };
}

function sourceOf({ urn, propertyDependencies }: ResourceState, key: string): string {
  const nameOf = (each: string): string => each.split(":").slice(-3).join(" ").replace("  ", " ");
  return propertyDependencies?.[key]?.map(nameOf).join(", ") || `${key} of ${nameOf(urn)}`;
}

/** Fills in unknown IDs. The engine says which resources each argument comes from, but not which part comes from which. */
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
  return { ...declared, inputs: Object.fromEntries(inputs) };
}
