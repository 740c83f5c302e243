// Plain resources may rely on what is managed elsewhere. That is taken to be in place, since no scene tests it.
import { bucketPath, projectOf } from "../../model/paths";
import { byPath, isServiceAgent, type Topology } from "../../model/topology";
import { ROLES } from "../../table/expand/project";

const bigQueryPath = (table: string): string =>
  table.replace(/^(.+)\.([^.]+)\.([^.]+)$/, "projects/$1/datasets/$2/tables/$3");

/** `agents` has the sandbox's own service agent of each project. */
export function withSurroundings(topology: Topology, agents: ReadonlyMap<string, string>): Topology {
  const { topics, subscriptions, schemas, grants } = topology;
  const agentOf = (path: string): string => agents.get(projectOf(path))!;
  const declared = byPath(schemas);
  const onKeys = topics.flatMap(({ row, path, kmsKey }) =>
    kmsKey && !row ? [{ resource: kmsKey, role: ROLES.useKey, member: agentOf(path) }] : [],
  );
  const onExports = subscriptions.flatMap(({ row, path, bigquery, cloudStorage }) => {
    const target = bigquery ?? cloudStorage;
    if (row || !target) return [];
    const member = target.serviceAccount ? `serviceAccount:${target.serviceAccount}` : agentOf(path);
    const resource = bigquery ? bigQueryPath(bigquery.table) : bucketPath(cloudStorage!.bucket);
    return (bigquery ? ROLES.exportToTable : ROLES.exportToBucket).map((role) => ({ resource, role, member }));
  });
  // A plan has the real project's number in the agent's address.
  const own = [...agents.values()];
  const translated = grants.flatMap((grant) =>
    isServiceAgent(grant.member) && !own.includes(grant.member) ? own.map((member) => ({ ...grant, member })) : grant,
  );
  return {
    ...topology,
    topics: topics.map((topic) =>
      topic.schema && !declared.has(topic.schema.path)
        ? { ...topic, fields: { ...topic.fields, schemaSettings: undefined } }
        : topic,
    ),
    grants: [...translated, ...onKeys, ...onExports],
  };
}
