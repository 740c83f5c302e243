// The permissions that the provider uses to create, update, refresh and destroy each kind of resource.
import { bucketPath, isProjectPath } from "../../model/paths";
import { readDeclared, TYPES } from "../../model/read/declared";
import type { Declared } from "../../model/topology";

const verbs = (kind: string, ...more: string[]): string[] =>
  ["create", "get", "delete", ...more].map((verb) => `${kind}.${verb}`);
const policies = (kind: string): string[] => [`${kind}.getIamPolicy`, `${kind}.setIamPolicy`];

const BY_TYPE: Record<string, string[]> = {
  // Enabling an API is an operation, which the provider polls.
  [TYPES.api]: [
    "resourcemanager.projects.get",
    "serviceusage.operations.get",
    "serviceusage.services.enable",
    "serviceusage.services.list",
  ],
  [TYPES.topic]: verbs("pubsub.topics", "update"),
  [TYPES.subscription]: [...verbs("pubsub.subscriptions", "update"), "pubsub.topics.attachSubscription"],
  [TYPES.schema]: verbs("pubsub.schemas", "commit", "attach"),
  [TYPES.alertPolicy]: verbs("monitoring.alertPolicies", "update"),
  [TYPES.channel]: verbs("monitoring.notificationChannels", "update"),
  [TYPES.dashboard]: verbs("monitoring.dashboards", "update"),
  // Before it deletes a bucket, the provider looks whether it is empty.
  [TYPES.bucket]: [...verbs("storage.buckets", "update"), "storage.objects.list", "storage.anywhereCaches.list"],
};

/** The kind of a grant's target, by its path. Any other target is a key. */
const BY_TARGET: readonly [RegExp, string][] = [
  [/\/topics\//, "pubsub.topics"],
  [/\/subscriptions\//, "pubsub.subscriptions"],
  [/\/schemas\//, "pubsub.schemas"],
  [/\/buckets\//, "storage.buckets"],
  [/\/tables\//, "bigquery.tables"],
  [/^projects\/[^/]+$/, "resourcemanager.projects"],
];

function kindOf(target: string): string {
  return BY_TARGET.find(([pattern]) => pattern.test(target))?.[1] ?? "cloudkms.cryptoKeys";
}

export interface Permissions {
  readonly permissions: readonly string[];
  /** The resources that the stack uses and does not make. One in another project needs the role there too. */
  readonly elsewhere: readonly string[];
}

export function permissionsFor(declared: readonly Declared[]): Permissions {
  const { topics, subscriptions, schemas, buckets, grants } = readDeclared(declared);
  const accounts = subscriptions.flatMap(
    ({ push, bigquery, cloudStorage }) => (push ?? bigquery ?? cloudStorage)?.serviceAccount ?? [],
  );
  const permissions = [
    ...declared.flatMap(({ type }) => BY_TYPE[type] ?? []),
    ...grants.flatMap(({ resource }) => policies(kindOf(resource))),
    ...(accounts.length > 0 ? ["iam.serviceAccounts.actAs"] : []),
  ];
  const own = new Set(
    [...topics, ...subscriptions, ...schemas]
      .map(({ path }) => path)
      .concat(buckets.map(({ name }) => bucketPath(name))),
  );
  const used = [...grants.map(({ resource }) => resource), ...subscriptions.map(({ topic }) => topic), ...accounts];
  return {
    permissions: [...new Set(permissions)].sort(),
    elsewhere: [...new Set(used)].filter((path) => !own.has(path) && !isProjectPath(path)).sort(),
  };
}
