const PROJECT = "resourcemanager.projects.get";
const pubsubViewer = [
  "pubsub.*.get",
  "pubsub.*.list",
  "pubsub.schemas.listRevisions",
  "pubsub.schemas.validate",
  PROJECT,
];
const writes = [
  "create",
  "update",
  "delete",
  "publish",
  "consume",
  "commit",
  "rollback",
  "seek",
  "attach",
  "attachSubscription",
  "detachSubscription",
];
const objectUser = ["create", "delete", "get", "list", "update"].map((verb) => `storage.objects.${verb}`);

/** The permissions of Google's predefined roles, as far as the sandbox checks them. `*` stands for any text. */
const permissionsByRole: Record<string, string[]> = {
  owner: ["*"],
  editor: [
    "*.get",
    "*.list",
    "*.listRevisions",
    "*.validate",
    "*.enable",
    "*.actAs",
    ...writes.map((verb) => `*.${verb}`),
  ],
  viewer: [...pubsubViewer, "monitoring.*.get", "monitoring.*.list", "logging.*.list", "storage.buckets.list"],
  browser: [PROJECT, "resourcemanager.projects.getIamPolicy"],
  "iam.securityReviewer": ["*.getIamPolicy", "*.list"],
  "iam.roleAdmin": ["iam.roles.*", PROJECT],
  "iam.roleViewer": ["iam.roles.get", "iam.roles.list", PROJECT],
  "iam.serviceAccountUser": ["iam.serviceAccounts.actAs", PROJECT],
  "pubsub.publisher": ["pubsub.topics.publish"],
  "pubsub.subscriber": ["pubsub.subscriptions.consume", "pubsub.topics.attachSubscription", "pubsub.snapshots.seek"],
  "pubsub.viewer": pubsubViewer,
  "pubsub.editor": [...pubsubViewer, ...writes.map((verb) => `pubsub.*.${verb}`)],
  "pubsub.admin": ["pubsub.*", PROJECT],
  "pubsub.serviceAgent": [PROJECT],
  "storage.objectCreator": ["storage.objects.create", PROJECT],
  "storage.objectViewer": ["storage.objects.get", "storage.objects.list", PROJECT],
  "storage.objectUser": [...objectUser, PROJECT],
  "storage.objectAdmin": ["storage.objects.*", PROJECT],
  "storage.legacyBucketReader": ["storage.buckets.get", "storage.objects.list"],
  "storage.legacyBucketWriter": ["storage.buckets.get", ...objectUser.filter((name) => !name.endsWith(".get"))],
  "storage.legacyObjectReader": ["storage.objects.get"],
  "storage.admin": ["storage.*", PROJECT],
  "monitoring.viewer": ["monitoring.*.get", "monitoring.*.list", PROJECT],
  "monitoring.editor": ["monitoring.*", PROJECT],
  "monitoring.admin": ["monitoring.*", PROJECT],
  "logging.viewer": ["logging.logEntries.list", PROJECT],
  "logging.logWriter": ["logging.logEntries.create"],
  "logging.admin": ["logging.*", PROJECT],
  "serviceusage.serviceUsageAdmin": ["serviceusage.*"],
  "cloudkms.cryptoKeyEncrypterDecrypter": ["cloudkms.cryptoKeyVersions.useToEncrypt"],
  "cloudkms.admin": ["cloudkms.cryptoKeys.*"],
  "bigquery.metadataViewer": ["bigquery.tables.get"],
  "bigquery.dataEditor": ["bigquery.tables.get", "bigquery.tables.updateData"],
  "bigquery.dataOwner": ["bigquery.tables.*"],
  "bigquery.admin": ["bigquery.*"],
  "bigtable.user": ["bigtable.tables.mutateRows"],
};

const patterns = new Map(
  Object.entries(permissionsByRole).map(([role, permissions]) => [
    `roles/${role}`,
    new RegExp(`^(${permissions.join("|").replaceAll(".", "\\.").replaceAll("*", ".*")})$`),
  ]),
);

export const roleAllows = (role: string, permission: string): boolean => patterns.get(role)?.test(permission) ?? false;

/** Pub/Sub's roles are all listed above. Any other well-formed role is accepted; unless it is a custom one, it grants nothing. */
export function isRole(role: string): boolean {
  if (role.startsWith("roles/pubsub.")) return patterns.has(role);
  return /^((projects|organizations)\/[^/]+\/)?roles\/[\w.]+$/.test(role);
}

const ON_EVERY_KIND =
  "create|delete|get|list|getIamPolicy|setIamPolicy|(create|delete)TagBinding|list(TagBindings|EffectiveTags)";
const PUBSUB_PERMISSIONS = [
  `(topics|subscriptions|snapshots|schemas).(${ON_EVERY_KIND})`,
  "topics.(update|updateTag|publish|attachSubscription|detachSubscription)",
  "subscriptions.(update|consume)",
  "snapshots.(update|seek)",
  "schemas.(attach|commit|rollback|validate|listRevisions)",
  "messageTransforms.(validate|test)",
];
const PUBSUB_PERMISSION = new RegExp(`^pubsub.(${PUBSUB_PERMISSIONS.join("|")})$`.replaceAll(".", "\\."));

/** Whether a custom role may hold this permission. Pub/Sub's permissions are known by name, and others by their form. */
export function isPermission(text: string): boolean {
  return text.startsWith("pubsub.") ? PUBSUB_PERMISSION.test(text) : /^\w+\.\w+\.\w+$/.test(text);
}
