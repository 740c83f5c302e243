// A topology from the resources that a program or a plan declares. Each has its `project` and `name` filled in.
import type { Json } from "../fields";
import { groupBy } from "../group-by";
import { bucketPath, schemaPath, shortName, subscriptionPath, topicPath } from "../paths";
import type { AlertPolicy, Channel, Declared, DeclaredGrant, Grant, Topology, WithDeclaration } from "../topology";
import { isUnknown, unknownFrom } from "../unknown";
import { readBucket, readSubscription, readTopic, type NamedFields } from "./google";

export const TYPES = {
  topic: "gcp:pubsub/topic:Topic",
  subscription: "gcp:pubsub/subscription:Subscription",
  schema: "gcp:pubsub/schema:Schema",
  alertPolicy: "gcp:monitoring/alertPolicy:AlertPolicy",
  channel: "gcp:monitoring/notificationChannel:NotificationChannel",
  bucket: "gcp:storage/bucket:Bucket",
  dashboard: "gcp:monitoring/dashboard:Dashboard",
  api: "gcp:projects/service:Service",
  project: "gcp:organizations/project:Project",
  serviceIdentity: "gcp:projects/serviceIdentity:ServiceIdentity",
  serviceAccount: "gcp:serviceaccount/account:Account",
  key: "gcp:kms/cryptoKey:CryptoKey",
  function: "gcp:cloudfunctions/function:Function",
  functionV2: "gcp:cloudfunctionsv2/function:Function",
  trigger: "gcp:eventarc/trigger:Trigger",
  schedulerJob: "gcp:cloudscheduler/job:Job",
  bucketNotification: "gcp:storage/notification:Notification",
  dataflowJob: "gcp:dataflow/job:Job",
  flexJob: "gcp:dataflow/flexTemplateJob:FlexTemplateJob",
} as const;

/** The provider's arguments that are text in every resource that has them. */
type TextArgument =
  | "project"
  | "name"
  | "topic"
  | "subscription"
  | "schema"
  | "bucket"
  | "cryptoKeyId"
  | "keyRing"
  | "keyRingId"
  | "datasetId"
  | "tableId"
  | "definition"
  | "role"
  | "member"
  | "service"
  | "accountId"
  | "dashboardJson";
type Inputs = Json &
  Record<TextArgument, string> &
  Omit<Binding, "role"> & { readonly policyData?: string; readonly type?: string };

export function inputsOf({ inputs }: Declared): Inputs {
  return inputs as Inputs;
}

/** Google's tools take a short name wherever they take a path. */
export function pathOf(project: string, kind: string, name: string): string {
  return name.includes("/") || /^⟨(?!secret )[^⟩]*⟩$/.test(name) ? name : `projects/${project}/${kind}/${name}`;
}

/** The provider also takes a key ring as `PROJECT/LOCATION/RING` or `LOCATION/RING`, and a key with `/KEY` after those. */
export function kmsPath(project: string, id: string, kind: "keyRings" | "cryptoKeys"): string {
  if (id.startsWith("projects/") || !id.includes("/")) return id;
  const kinds = ["projects", "locations", "keyRings", ...(kind === "cryptoKeys" ? [kind] : [])];
  const names = [project, ...id.split("/")].slice(-kinds.length);
  return kinds.map((each, index) => `${each}/${names[index]}`).join("/");
}

/** What a grant is on, by its type without the last word: Member, Binding or Policy. */
const TARGETS: Record<string, (inputs: Inputs) => string> = {
  "gcp:pubsub/topicIAM": ({ project, topic }) => pathOf(project, "topics", topic),
  "gcp:pubsub/subscriptionIAM": ({ project, subscription }) => pathOf(project, "subscriptions", subscription),
  "gcp:pubsub/schemaIam": ({ project, schema }) => pathOf(project, "schemas", schema),
  "gcp:projects/iAM": ({ project }) => `projects/${shortName(project)}`,
  "gcp:kms/cryptoKeyIAM": ({ project, cryptoKeyId }) => kmsPath(project, cryptoKeyId, "cryptoKeys"),
  "gcp:kms/keyRingIAM": ({ project, keyRingId }) => kmsPath(project, keyRingId, "keyRings"),
  "gcp:storage/bucketIAM": ({ bucket }) => bucketPath(bucket.replace(/^b\//, "")),
  "gcp:bigquery/iam": ({ project, datasetId, tableId }) =>
    `projects/${project}/datasets/${datasetId}/tables/${tableId}`,
};

/** The ID that the provider gives a resource. Undefined for a type that a topology does not hold. */
export function idOf(declared: Declared): string | undefined {
  const { project, name } = inputsOf(declared);
  switch (declared.type) {
    case TYPES.topic:
      return topicPath(project, name);
    case TYPES.subscription:
      return subscriptionPath(project, name);
    case TYPES.schema:
      return schemaPath(project, name);
    case TYPES.channel:
      return monitoringId("notificationChannels", declared);
    case TYPES.alertPolicy:
      return monitoringId("alertPolicies", declared);
    case TYPES.bucket:
      return name;
    default:
      return undefined;
  }
}

/** Monitoring picks its own IDs, so each is a mark until its resource exists. */
function monitoringId(collection: string, declared: Declared): string {
  const { project, name } = inputsOf(declared);
  return /^projects\/\S+\/\w+$/.test(name) ? name : `projects/${project}/${collection}/${unknownFrom(declared.name)}`;
}

export function readDeclared(resources: readonly Declared[]): Topology {
  const byType = groupBy(resources, ({ type }) => type);
  /** `read` gets the fields as Google has them: with the ID as their name, and without the project. */
  const all = <T>(type: string, read: (fields: NamedFields, inputs: Inputs) => T): WithDeclaration<T>[] =>
    (byType.get(type) ?? []).map((declaration) => {
      const { project: _, ...fields } = declaration.inputs;
      return { ...read({ ...fields, name: idOf(declaration) ?? "" }, inputsOf(declaration)), declaration };
    });
  const grants = resources.flatMap(grantsDeclaredBy);
  return {
    topics: all(TYPES.topic, readTopic),
    subscriptions: all(TYPES.subscription, (fields, { project, topic }) => {
      const read = readSubscription({ ...fields, topic: pathOf(project, "topics", topic) });
      // Google refuses a short name here. That is one finding, and the others judge the topic that was meant.
      const { deadLetter } = read;
      return {
        ...read,
        deadLetter: deadLetter && { ...deadLetter, topic: pathOf(project, "topics", deadLetter.topic) },
      };
    }),
    schemas: all(TYPES.schema, ({ name }, { type = "", definition }) => ({ path: name, type, definition })),
    alertPolicies: all<AlertPolicy>(TYPES.alertPolicy, (fields) => fields),
    channels: all<Channel>(TYPES.channel, (fields) => fields),
    buckets: all(TYPES.bucket, (fields, { project }) => readBucket({ ...fields, project })),
    grants: grants.filter(({ member }) => member !== NOBODY),
    emptyGrants: grants.filter(({ member }) => member === NOBODY),
    others: resources.filter((each) => !idOf(each) && !targetOf(each)),
  };
}

function targetOf(declared: Declared): string | undefined {
  return TARGETS[declared.type.replace(/(Member|Binding|Policy):\w+$/, "")]?.(inputsOf(declared));
}

const NOBODY = "(nobody)";

function grantsDeclaredBy(declaration: Declared): DeclaredGrant[] {
  const resource = targetOf(declaration);
  if (!resource) return [];
  const inputs = inputsOf(declaration);
  const form = (["Binding", "Policy"] as const).find((each) => declaration.type.includes(`${each}:`));
  const grants = grantsIn(resource, bindingsOf(inputs));
  if (form && grants.length === 0)
    grants.push({ resource, role: inputs.role, member: NOBODY, condition: inputs.condition });
  return grants.map((grant) => ({ ...grant, declaration, form }));
}

function bindingsOf({
  policyData,
  role,
  member,
  members = member ? [member] : [],
  condition,
}: Inputs): readonly Binding[] {
  if (!policyData) return [{ role, members, condition }];
  if (isUnknown(policyData)) return [{ role: policyData, members: [policyData] }];
  const policy: { bindings?: Binding[] } = JSON.parse(policyData);
  return policy.bindings ?? [];
}

/** One line of an IAM policy. */
export interface Binding {
  readonly role: string;
  readonly members?: readonly string[];
  readonly condition?: object;
}

export function grantsIn(resource: string, bindings: readonly Binding[]): Grant[] {
  return bindings.flatMap(({ role, members = [], condition }) =>
    // A whole list of members may be one mark.
    [members].flat().map((member) => ({ resource, role, member, ...(condition && { condition }) })),
  );
}
