// Creates what a stack declares in the sandbox, through its REST API, as the provider would.
import pLimit from "p-limit";
import type { Json } from "../../model/fields";
import { groupBy } from "../../model/group-by";
import { bucketPath, projectOf, shortName } from "../../model/paths";
import { inputsOf, TYPES } from "../../model/read/declared";
import { numberOf, serviceAgent, type Grant, type Topology } from "../../model/topology";
import { encodeName } from "../../operations/google/connection";
import { readStackOrTable, requireWhole, type Reading } from "../../review/program";
import type { Sandbox } from "../../sandbox";
import { readWithRows } from "../../table/expand/rows";
import type { Stack } from "../../table/files/stack";
import { standInProject, withStandIns } from "./stand-ins";
import { assumedGrants, withSurroundings } from "./surroundings";

export interface Deployment {
  /** With stand-ins for what was not known. */
  readonly topology: Topology;
  /** Each alert policy's name in the sandbox, by its declared name, which for a row's is `<subscription>/<alert key>`. */
  readonly alertPolicies: Record<string, string>;
  /** The type of each resource that the sandbox does not model. */
  readonly mockedOnly: string[];
}

type Call = <T = { name: string }>(method: string, path: string, body?: unknown) => Promise<T>;

/** The components declare these only to learn the agent's address and a bucket's suffix. */
const HELPERS = /:(ServiceIdentity|RandomId)$/;

const v1 = (path: string): string => `v1/${encodeName(path)}`;
const each = <T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<unknown> =>
  Promise.all([...items].map(work));

/** Runs the stack's program, and deploys what it declares. `directory` has the Pulumi.yaml. */
export async function deployStack(
  stack: Stack,
  directory: string,
  sandbox: Sandbox,
): Promise<Deployment & Pick<Reading, "tables">> {
  const reading = requireWhole(await readStackOrTable(stack, directory));
  return { ...(await deploy(reading, sandbox)), tables: reading.tables };
}

export async function deploy({ declared, tables }: Reading, sandbox: Sandbox): Promise<Deployment> {
  const call = caller(sandbox.url);
  const numbers = new Map<string, string>();
  const agents = new Map<string, string>();
  await each(new Set(declared.map(({ inputs }) => standInProject(inputs.project))), async (id) => {
    const { projectNumber } = await call<{ projectNumber: string }>("GET", `v1/projects/${id}`);
    numbers.set(numberOf(id), projectNumber);
    agents.set(id, serviceAgent(projectNumber));
  });
  const topology = withSurroundings(readWithRows(withStandIns(declared, numbers), tables), agents);
  const othersOf = (type: string) => topology.others.filter((other) => other.type === type).map(inputsOf);

  await each(othersOf(TYPES.api), ({ project, service }) =>
    call("POST", `v1/projects/${project}/services/${service}:enable`, {}),
  );
  await deployPubsub(topology, [...topology.grants, ...assumedGrants(topology, agents)], call);
  const alertPolicies = await deployAlerts(topology, await deployChannels(topology, call), call);
  await each(othersOf(TYPES.dashboard), ({ project, dashboardJson }) =>
    call("POST", `v1/projects/${project}/dashboards`, JSON.parse(dashboardJson)),
  );
  const mockedOnly = topology.others
    .map(({ type }) => type)
    .filter((type) => type !== TYPES.api && type !== TYPES.dashboard && !HELPERS.test(type));
  return { topology, alertPolicies, mockedOnly };
}

async function deployPubsub(topology: Topology, grants: readonly Grant[], call: Call): Promise<void> {
  const { topics, subscriptions, schemas, buckets } = topology;
  const isOnPubsub = ({ resource }: Grant): boolean => /\/(topics|subscriptions|schemas)\//.test(resource);
  const isOnKey = ({ resource }: Grant): boolean => resource.includes("/cryptoKeys/");
  await grant(grants.filter(isOnKey), call);
  await each(buckets, ({ name, fields, row }) => {
    const { project, uniformBucketLevelAccess: enabled, publicAccessPrevention, ...bucket } = fields;
    const iamConfiguration = { uniformBucketLevelAccess: { enabled }, publicAccessPrevention };
    return call("POST", `storage/v1/b?project=${String(project)}`, row ? { ...bucket, iamConfiguration } : { name });
  });
  // Google checks the grants on keys, tables and buckets when a topic or an export is created.
  await grant(
    grants.filter((one) => !isOnPubsub(one) && !isOnKey(one)),
    call,
  );
  await each(schemas, ({ path, ...schema }) =>
    call("POST", `v1/projects/${projectOf(path)}/schemas?schemaId=${encodeURIComponent(shortName(path))}`, {
      type: schema.type,
      definition: schema.definition,
    }),
  );

  // A topic that is owned elsewhere gets a stand-in.
  const used = subscriptions.flatMap(({ topic, deadLetter }) => [topic, ...(deadLetter ? [deadLetter.topic] : [])]);
  const fieldsByPath = new Map<string, Json>([
    ...used.map((path) => [path, {}] as const),
    ...topics.map(({ path, fields }) => [path, fields] as const),
  ]);
  await each(fieldsByPath, ([path, fields]) => call("PUT", v1(path), forGoogle(fields)));
  await each(subscriptions, ({ path, fields, expiration }) =>
    call("PUT", v1(path), { ...forGoogle(fields), ...(!expiration && { expirationPolicy: {} }) }),
  );
  const existing = new Set([...fieldsByPath.keys(), ...[...subscriptions, ...schemas].map(({ path }) => path)]);
  await grant(
    grants.filter(({ resource }) => existing.has(resource)),
    call,
  );
}

/** Without the provider's own arguments. */
function forGoogle({ deletionPolicy: _policy, tags: _tags, ...fields }: Json): Json {
  return fields;
}

/** Sets the whole policy of each target. A grant with a condition may not apply, so it is left out. */
function grant(grants: readonly Grant[], call: Call): Promise<unknown> {
  const byTarget = groupBy(grants, ({ resource }) => resource);
  return each(byTarget, ([resource, all]) => {
    const unconditional = all.filter(({ condition }) => !condition);
    const bindings = [...groupBy(unconditional, ({ role }) => role)].map(([role, holders]) => ({
      role,
      members: [...new Set(holders.map(({ member }) => member))],
    }));
    if (resource.startsWith(bucketPath("")))
      return call("PUT", `storage/v1/b/${shortName(resource)}/iam`, { bindings });
    const path = resource.includes("/datasets/") ? `bigquery/v2/${encodeName(resource)}` : v1(resource);
    return call("POST", `${path}:setIamPolicy`, { policy: { bindings } });
  });
}

/** What the provider spells differently from Monitoring's API, in a channel or a policy. */
interface ProviderFields {
  readonly name?: string;
  readonly labels?: Json;
  readonly sensitiveLabels?: { readonly authToken?: string; readonly serviceKey?: string };
  readonly notificationChannels?: readonly string[];
  readonly alertStrategy?: {
    readonly notificationChannelStrategies?: readonly { readonly notificationChannelNames?: readonly string[] }[];
  };
}

/** Returns the name that the sandbox picks. */
async function createInMonitoring(collection: string, fields: Json, call: Call): Promise<string> {
  const { name, declaration: _declaration, key: _key, ...body } = fields;
  return (await call("POST", `v3/projects/${projectOf(String(name))}/${collection}`, forGoogle(body))).name;
}

/** Returns each channel's name in the sandbox, by the mark that stood for it. */
async function deployChannels({ channels }: Topology, call: Call): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  await each(channels, async (channel) => {
    const { sensitiveLabels, labels, ...fields }: ProviderFields = channel;
    const all = { ...labels, auth_token: sensitiveLabels?.authToken, service_key: sensitiveLabels?.serviceKey };
    names.set(channel.name, await createInMonitoring("notificationChannels", { ...fields, labels: all }, call));
  });
  return names;
}

async function deployAlerts(
  { alertPolicies }: Topology,
  channelNames: ReadonlyMap<string, string>,
  call: Call,
): Promise<Deployment["alertPolicies"]> {
  const deployed = (channels?: readonly string[]) => channels?.map((name) => channelNames.get(name) ?? name);
  const names: Deployment["alertPolicies"] = {};
  await each(alertPolicies, async (policy) => {
    const { alertStrategy, notificationChannels, ...fields }: ProviderFields = policy;
    const { notificationChannelStrategies: reminders, ...strategy } = alertStrategy ?? {};
    const notificationChannelStrategy = reminders?.map((reminder) => ({
      ...reminder,
      notificationChannelNames: deployed(reminder.notificationChannelNames),
    }));
    const body = {
      ...fields,
      notificationChannels: deployed(notificationChannels),
      alertStrategy: alertStrategy && { ...strategy, notificationChannelStrategy },
    };
    names[policy.declaration.name] = await createInMonitoring("alertPolicies", body, call);
  });
  return names;
}

function caller(url: string): Call {
  const limit = pLimit(16);
  return <T>(method: string, path: string, body?: unknown) =>
    limit(async () => {
      const headers = { "content-type": "application/json" };
      const response = await fetch(`${url}/${path}`, { method, headers, body: JSON.stringify(body) });
      const answer = (await response.json()) as T & { error?: { message: string } };
      if (!response.ok) throw new Error(`the sandbox refused ${method} /${path}: ${answer.error?.message}`);
      return answer;
    });
}
