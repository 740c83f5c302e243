// Who gets which role on what.
import type { Json } from "../../model/fields";
import { tableId } from "../../model/names";
import { shortName } from "../../model/paths";
import type { MemberValues, ResolvedTable } from "../../model/resolved";
import { numberOf, serviceAgent, storageAgent, type Declared } from "../../model/topology";
import { byMemberName } from "../resolve/members";
import { operatorGrants } from "./operators";
import { ROLES } from "./project";
import { declare, ourAddress } from "./rows";

const ON_TOPIC = "gcp:pubsub/topicIAMMember:TopicIAMMember";
const ON_SUBSCRIPTION = "gcp:pubsub/subscriptionIAMMember:SubscriptionIAMMember";
const ON_KEY = "gcp:kms/cryptoKeyIAMMember:CryptoKeyIAMMember";
const ON_BUCKET = "gcp:storage/bucketIAMMember:BucketIAMMember";
const ON_PROJECT = "gcp:projects/iAMMember:IAMMember";
const ON_TABLE = "gcp:bigquery/iamMember:IamMember";

/** One resource for each target, role and name, which is also known by the name that its member would have in a list. */
export function grantsOfTable(resolved: ResolvedTable, bucket: string | undefined): Declared[] {
  const grants = new Map<string, Declared>();
  const grant = (type: string, target: Json, roles: string | readonly string[], ...lists: MemberValues[]): void => {
    for (const role of [roles].flat()) {
      for (const [name, member] of lists.flatMap((members) => Object.entries(members))) {
        const on = `${Object.values(target).at(-1) as string}/${shortName(role)}`;
        const declared = declare(type, `${on}/${name}`, { role, member, ...target });
        const aliases = [ourAddress(type, `${on}/${member}`)];
        grants.set(`${declared.address} ${member}`, { isRetained: type === ON_KEY, ...declared, aliases });
      }
    }
  };
  const agent = (project: string): MemberValues => ({ "service-agent": serviceAgent(numberOf(project)) });

  for (const { project, kmsKey } of [...resolved.topics, ...resolved.queues])
    if (kmsKey) grant(ON_KEY, { cryptoKeyId: kmsKey }, ROLES.useKey, agent(project));
  for (const { project, name, publishers, publisherValues } of resolved.topics)
    grant(ON_TOPIC, { project, topic: name }, ROLES.publish, byMemberName(publishers, publisherValues));
  for (const queue of resolved.queues) {
    const { project, name, drain } = queue;
    const consumers = byMemberName(queue.publishers, queue.publisherValues);
    const readers = byMemberName(queue.subscribers, queue.subscriberValues);
    grant(ON_TOPIC, { project, topic: name }, ROLES.publish, agent(project), consumers);
    grant(ON_SUBSCRIPTION, { project, subscription: drain }, ROLES.consume, readers);
  }
  for (const { project, name, deadLetter, bigquery, cloudStorage, ...row } of resolved.subscriptions) {
    const readers = byMemberName(row.subscribers, row.subscriberValues);
    grant(ON_SUBSCRIPTION, { project, subscription: name }, ROLES.consume, deadLetter ? agent(project) : {}, readers);
    const account = (bigquery ?? cloudStorage)?.serviceAccount;
    const writer = account ? { [`serviceAccount:${account}`]: `serviceAccount:${account}` } : agent(project);
    if (cloudStorage) grant(ON_BUCKET, { bucket: cloudStorage.bucket }, ROLES.exportToBucket, writer);
    if (!bigquery) continue;
    const { project: owner, dataset: datasetId, table } = bigquery.table;
    const target = { project: owner, datasetId, tableId: table, id: tableId(bigquery.table) };
    grant(ON_TABLE, target, ROLES.exportToTable, writer);
  }
  for (const { on, name, roles, members } of operatorGrants(resolved)) {
    const type = { topic: ON_TOPIC, subscription: ON_SUBSCRIPTION, bucket: ON_BUCKET, project: ON_PROJECT }[on];
    const { project } = resolved;
    grant(type, on === "bucket" ? { bucket } : { project, ...(name && { [on]: name }) }, roles, members);
  }
  const { kmsKey: cryptoKeyId } = resolved.quarantine ?? {};
  if (cryptoKeyId) grant(ON_KEY, { cryptoKeyId }, ROLES.useKey, { storage: storageAgent(numberOf(resolved.project)) });
  return [...grants.values()];
}
