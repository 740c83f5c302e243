// Creates what a stack declares in the sandbox, through its REST API, as the provider would.
import type { Json } from "../../model/fields";
import { groupBy } from "../../model/group-by";
import { bucketPath, projectOf, shortName } from "../../model/paths";
import { inputsOf, TYPES } from "../../model/read/declared";
import { numberOf, serviceAgent, type Grant, type Subscription, type Topology } from "../../model/topology";
import { encodeName } from "../../operations/google/connection";
import { readStackOrTable, requireWhole, type Reading } from "../../review/program";
import type { Sandbox } from "../../sandbox";
import { readWithRows } from "../../table/expand/rows";
import type { Stack } from "../../table/files/stack";
import { deployAlerts, deployChannels } from "./monitoring";
import { each, forGoogle, Requests, type LeftOut } from "./requests";
import { standInProject, withStandIns } from "./stand-ins";
import { assumedGrants, withSurroundings } from "./surroundings";

export interface Deployment {
  /** With stand-ins for what was not known. */
  readonly topology: Topology;
  /** Each alert policy's name in the sandbox, by its declared name, which for a row's is `<subscription>/<alert key>`. */
  readonly alertPolicies: Record<string, string>;
  /** The type of each resource that the sandbox does not model. */
  readonly mockedOnly: string[];
  /** Only a plan has these two. The subscriptions among what was left out are not in `topology`. */
  readonly leftOut: readonly LeftOut[];
  readonly notDeployed: readonly Subscription[];
}

/** The components declare these only to learn the agent's address and a bucket's suffix. */
const HELPERS = /:(ServiceIdentity|RandomId)$/;

const v1 = (path: string): string => `v1/${encodeName(path)}`;

/** Runs the stack's program, and deploys what it declares. `directory` has the Pulumi.yaml. */
export async function deployStack(
  stack: Stack,
  directory: string,
  sandbox: Sandbox,
): Promise<Deployment & Pick<Reading, "tables">> {
  const reading = requireWhole(await readStackOrTable(stack, directory));
  return { ...(await deploy(reading, sandbox)), tables: reading.tables };
}

export async function deploy({ declared, tables, plan }: Reading, sandbox: Sandbox): Promise<Deployment> {
  const api = new Requests(sandbox.url, plan !== undefined);
  const numbers = new Map<string, string>();
  const agents = new Map<string, string>();
  await each(new Set(declared.map(({ inputs }) => standInProject(inputs.project))), async (id) => {
    const project = await api.attempt(api.call<{ projectNumber: string }>("GET", v1(`projects/${id}`)));
    if (!project) return;
    numbers.set(numberOf(id), project.projectNumber);
    agents.set(id, serviceAgent(project.projectNumber));
  });
  const topology = withSurroundings(readWithRows(withStandIns(declared, numbers), tables), agents);
  const othersOf = (type: string) => topology.others.filter((other) => other.type === type).map(inputsOf);

  await each(othersOf(TYPES.api), ({ project, service }) =>
    api.attempt(api.call("POST", `v1/projects/${project}/services/${service}:enable`, {}), service),
  );
  const created = await deployPubsub(topology, [...topology.grants, ...assumedGrants(topology, agents)], api);
  const alertPolicies = await deployAlerts(topology, await deployChannels(topology, api), api);
  // No scene reads a dashboard, and a plan may not know its text.
  await each(plan ? [] : othersOf(TYPES.dashboard), ({ project, dashboardJson }) =>
    api.call("POST", `v1/projects/${project}/dashboards`, JSON.parse(dashboardJson)),
  );
  return {
    topology: { ...topology, subscriptions: topology.subscriptions.filter(({ path }) => created.has(path)) },
    notDeployed: topology.subscriptions.filter(({ path }) => !created.has(path)),
    leftOut: api.leftOut.toSorted((a, b) => a.what.localeCompare(b.what)),
    alertPolicies,
    mockedOnly: topology.others
      .map(({ type }) => type)
      .filter((type) => type !== TYPES.api && type !== TYPES.dashboard && !HELPERS.test(type)),
  };
}

/** Returns the paths of the topics and subscriptions that it has created. */
async function deployPubsub(topology: Topology, grants: readonly Grant[], api: Requests): Promise<Set<string>> {
  const { topics, subscriptions, schemas, buckets } = topology;
  const isOnPubsub = ({ resource }: Grant): boolean => /\/(topics|subscriptions|schemas)\//.test(resource);
  const isOnKey = ({ resource }: Grant): boolean => resource.includes("/cryptoKeys/");
  await grant(grants.filter(isOnKey), api);
  await each(buckets, ({ name, fields, row, declaration }) => {
    const { project, uniformBucketLevelAccess: enabled, publicAccessPrevention, ...bucket } = fields;
    const iamConfiguration = { uniformBucketLevelAccess: { enabled }, publicAccessPrevention };
    const body = row ? { ...bucket, iamConfiguration } : { name };
    return api.attempt(api.call("POST", `storage/v1/b?project=${String(project)}`, body), declaration.name);
  });
  // Google checks the grants on keys, tables and buckets when a topic or an export is created.
  await grant(
    grants.filter((one) => !isOnPubsub(one) && !isOnKey(one)),
    api,
  );
  await each(schemas, ({ path, type, definition, declaration }) => {
    const url = `v1/projects/${projectOf(path)}/schemas?schemaId=${encodeURIComponent(shortName(path))}`;
    return api.attempt(api.call("POST", url, { type, definition }), declaration.name);
  });

  const created = new Set<string>();
  const create = async (path: string, fields: Json, what?: string): Promise<void> => {
    if (await api.attempt(api.call("PUT", v1(path), forGoogle(fields)), what)) created.add(path);
  };
  await each(topics, ({ path, fields, declaration }) => create(path, fields, `the settings of ${declaration.name}`));
  // A topic that is owned elsewhere, or whose settings were left out, gets a plain stand-in.
  const used = subscriptions.flatMap(({ topic, deadLetter }) => [topic, ...(deadLetter ? [deadLetter.topic] : [])]);
  await each(new Set(used.filter((path) => !created.has(path))), (path) => create(path, {}));
  await each(subscriptions, ({ path, fields, expiration, declaration }) =>
    create(path, { ...fields, ...(!expiration && { expirationPolicy: {} }) }, declaration.name),
  );
  await grant(
    grants.filter(({ resource }) => created.has(resource) || schemas.some(({ path }) => path === resource)),
    api,
  );
  return created;
}

/** Sets the whole policy of each target. A grant with a condition may not apply, so it is left out. */
function grant(grants: readonly Grant[], api: Requests): Promise<void> {
  const unconditional = grants.filter(({ condition }) => !condition);
  return each(
    groupBy(unconditional, ({ resource }) => resource),
    async ([resource, all]) => {
      if (await api.attempt(setPolicy(resource, all, api))) return;
      // The sandbox knows only some of Google's roles, and one that it lacks must not cost the others.
      const taken: Grant[] = [];
      await each(all, async (one) => {
        if (await api.attempt(setPolicy(resource, [one], api), one.declaration?.name)) taken.push(one);
      });
      await api.attempt(setPolicy(resource, taken, api));
    },
  );
}

function setPolicy(resource: string, grants: readonly Grant[], api: Requests): Promise<object> {
  const bindings = [...groupBy(grants, ({ role }) => role)].map(([role, holders]) => ({
    role,
    members: [...new Set(holders.map(({ member }) => member))],
  }));
  if (resource.startsWith(bucketPath("")))
    return api.call("PUT", `storage/v1/b/${shortName(resource)}/iam`, { bindings });
  const path = resource.includes("/datasets/") ? `bigquery/v2/${encodeName(resource)}` : v1(resource);
  return api.call("POST", `${path}:setIamPolicy`, { policy: { bindings } });
}
