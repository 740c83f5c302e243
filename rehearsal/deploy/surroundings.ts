// Plain resources may rely on what is managed elsewhere. That is taken to be in place, since no scene tests it.
import { bucketPath, projectOf } from "../../model/paths";
import { isAgentOf, projectIdsIn } from "../../model/projects";
import { byPath, isServiceAgent, type Grant, type Topology } from "../../model/topology";
import { ROLES } from "../../table/expand/project";

const bigQueryPath = (table: string): string =>
  table.replace(/^(.+)\.([^.]+)\.([^.]+)$/, "projects/$1/datasets/$2/tables/$3");

/** `agents` has the sandbox's own service agent of each project. */
export function withSurroundings(topology: Topology, agents: ReadonlyMap<string, string>): Topology {
  const schemas = byPath(topology.schemas);
  const ids = projectIdsIn(topology.others);
  const inTheSandbox = (member: string): string[] => {
    if (!isServiceAgent(member) || [...agents.values()].includes(member)) return [member];
    const meant = [...agents].filter(([project]) => isAgentOf(member, project, ids)).map(([, agent]) => agent);
    return meant.length > 0 ? meant : [member];
  };
  return {
    ...topology,
    // The sandbox would refuse a topic whose schema it does not have.
    topics: topology.topics.map((topic) =>
      topic.fields.schemaSettings && !schemas.has(topic.schema?.path ?? "")
        ? { ...topic, fields: { ...topic.fields, schemaSettings: undefined } }
        : topic,
    ),
    // A plan has the real project's number in the agent's address.
    grants: topology.grants
      // The sandbox has no key rings, and `assumedGrants` covers their keys.
      .filter(({ resource }) => !/\/keyRings\/[^/]+$/.test(resource))
      .flatMap((grant) => inTheSandbox(grant.member).map((member) => ({ ...grant, member }))),
    // The real numbers must not count against the sandbox's agents.
    others: topology.others.filter((other) => projectIdsIn([other]).size === 0),
  };
}

/** The grants that plain topics need on their keys, and plain exports on their tables and buckets. Rows get none. */
export function assumedGrants({ topics, subscriptions }: Topology, agents: ReadonlyMap<string, string>): Grant[] {
  const grant = (resource: string, roles: readonly string[], user: string, account?: string): Grant[] => {
    const member = account ? `serviceAccount:${account}` : agents.get(projectOf(user));
    return member ? roles.map((role) => ({ resource, role, member })) : [];
  };
  const onKeys = topics.flatMap(({ row, path, kmsKey }) => (kmsKey && !row ? grant(kmsKey, [ROLES.useKey], path) : []));
  const onExports = subscriptions.flatMap(({ row, path, bigquery, cloudStorage }) => {
    if (row) return [];
    if (bigquery) return grant(bigQueryPath(bigquery.table), ROLES.exportToTable, path, bigquery.serviceAccount);
    return cloudStorage
      ? grant(bucketPath(cloudStorage.bucket), ROLES.exportToBucket, path, cloudStorage.serviceAccount)
      : [];
  });
  return [...onKeys, ...onExports];
}
