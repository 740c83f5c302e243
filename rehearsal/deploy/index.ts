// Creates what a stack declares in the sandbox, through its REST API, as the provider would.
import pLimit from "p-limit";
import type { Json } from "../../model/fields";
import { groupBy } from "../../model/group-by";
import { bucketPath, projectOf, shortName } from "../../model/paths";
import { TYPES } from "../../model/read/declared";
import { numberOf, serviceAgent, type Grant, type Topology } from "../../model/topology";
import { encodeName } from "../../operations/google/connection";
import { readStack, requireWhole, topologyIn, type Reading } from "../../review/program";
import type { Sandbox } from "../../sandbox";
import type { Stack } from "../../table/files/stack";
import { standInProject, withStandIns } from "./stand-ins";
import { withSurroundings } from "./surroundings";

export interface Deployment {
  /** With stand-ins for what was not known. */
  readonly topology: Topology;
  /** Each alert policy's name in the sandbox, by its declared name, which for ours is `<subscription>/<alert key>`. */
  readonly alertPolicies: Record<string, string>;
  /** The type of each resource that the sandbox does not model. */
  readonly mockedOnly: string[];
}

type Call = <T = { name: string }>(method: string, path: string, body?: unknown) => Promise<T>;

/** Ours declare these only to learn the agent's address and a bucket's suffix. */
const HELPERS = /:(ServiceIdentity|RandomId)$/;

const v1 = (path: string): string => `v1/${encodeName(path)}`;
const each = <T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<unknown> =>
  Promise.all([...items].map(work));

/** `directory` has the Pulumi.yaml. */
export async function deployStack(stack: Stack, directory: string, sandbox: Sandbox): Promise<Deployment> {
  return deploy(requireWhole(await readStack(stack, directory)), sandbox);
}

export async function deploy(
  { declared, tables }: Pick<Reading, "declared" | "tables">,
  sandbox: Sandbox,
): Promise<Deployment> {
  const call = caller(sandbox.url);
  const numbers = new Map<string, string>();
  const agents = new Map<string, string>();
  await each(new Set(declared.map(({ inputs }) => standInProject(inputs.project))), async (id) => {
    const { projectNumber } = await call<{ projectNumber: string }>("GET", `v1/projects/${id}`);
    numbers.set(numberOf(id), projectNumber);
    agents.set(id, serviceAgent(projectNumber));
  });
  const topology = withSurroundings(topologyIn({ declared: withStandIns(declared, numbers), tables }), agents);
  const others = groupBy(topology.others, ({ type }) => type);

  await each(others.get(TYPES.api) ?? [], ({ inputs }) =>
    call("POST", `v1/projects/${inputs.project as string}/services/${inputs.service as string}:enable`, {}),
  );
  await deployPubsub(topology, call);
  const alertPolicies = await deployAlerts(topology, call);
  await each(others.get(TYPES.dashboard) ?? [], ({ inputs }) =>
    call("POST", `v1/projects/${inputs.project as string}/dashboards`, JSON.parse(inputs.dashboardJson as string)),
  );
  const modelled: string[] = [TYPES.api, TYPES.dashboard];
  const mockedOnly = topology.others
    .map(({ type }) => type)
    .filter((type) => !modelled.includes(type) && !HELPERS.test(type));
  return { topology, alertPolicies, mockedOnly };
}

async function deployPubsub({ topics, subscriptions, schemas, buckets, grants }: Topology, call: Call): Promise<void> {
  const isOnPubsub = ({ resource }: Grant): boolean => /\/(topics|subscriptions)\//.test(resource);
  const isOnKey = ({ resource }: Grant): boolean => resource.includes("/cryptoKeys/");
  await grant(grants.filter(isOnKey), call);
  await each(buckets, ({ name, fields, row }) => {
    const { project, uniformBucketLevelAccess: enabled, publicAccessPrevention, ...bucket } = fields;
    const iamConfiguration = { uniformBucketLevelAccess: { enabled }, publicAccessPrevention };
    return call("POST", `storage/v1/b?project=${project as string}`, row ? { ...bucket, iamConfiguration } : { name });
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
  const existing = new Set([...fieldsByPath.keys(), ...subscriptions.map(({ path }) => path)]);
  await grant(
    grants.filter(({ resource }) => existing.has(resource)),
    call,
  );
}

/** Without the provider's own arguments. */
function forGoogle({ deletionPolicy: _policy, tags: _tags, ...fields }: Json): Json {
  return fields;
}

function grant(grants: readonly Grant[], call: Call): Promise<unknown> {
  return each(
    groupBy(grants, ({ resource }) => resource),
    ([resource, all]) => {
      const bindings = [
        ...groupBy(
          all.filter(({ condition }) => !condition),
          ({ role }) => role,
        ),
      ].map(([role, holders]) => ({
        role,
        members: [...new Set(holders.map(({ member }) => member))],
      }));
      if (resource.startsWith(bucketPath("")))
        return call("PUT", `storage/v1/b/${shortName(resource)}/iam`, { bindings });
      const path = resource.includes("/datasets/") ? `bigquery/v2/${encodeName(resource)}` : v1(resource);
      return call("POST", `${path}:setIamPolicy`, { policy: { bindings } });
    },
  );
}

async function deployAlerts({ channels, alertPolicies }: Topology, call: Call): Promise<Deployment["alertPolicies"]> {
  const create = async (kind: string, { name, declaration: _declaration, key: _key, ...body }: Json): Promise<string> =>
    (await call("POST", `v3/projects/${projectOf(name as string)}/${kind}`, forGoogle(body))).name;
  const ids = new Map<string, string>();
  await each(channels, async (channel) => {
    const { sensitiveLabels, labels, ...fields } = { ...channel } as Json;
    const { authToken, serviceKey } = (sensitiveLabels ?? {}) as Json;
    const all = { ...(labels as Json), auth_token: authToken, service_key: serviceKey };
    ids.set(channel.name, await create("notificationChannels", { ...fields, labels: all }));
  });
  const withIds = (names: unknown): unknown => (names as string[] | undefined)?.map((name) => ids.get(name) ?? name);

  const names: Deployment["alertPolicies"] = {};
  await each(alertPolicies, async (policy) => {
    const { alertStrategy, notificationChannels, ...fields } = { ...policy } as Json;
    const { notificationChannelStrategies: reminders, ...strategy } = (alertStrategy ?? {}) as Json;
    const notificationChannelStrategy = (reminders as Json[] | undefined)?.map((reminder) => ({
      ...reminder,
      notificationChannelNames: withIds(reminder.notificationChannelNames),
    }));
    names[policy.declaration!.name] = await create("alertPolicies", {
      ...fields,
      notificationChannels: withIds(notificationChannels),
      alertStrategy: alertStrategy && { ...strategy, notificationChannelStrategy },
    });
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
