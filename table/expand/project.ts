// What a table needs beside Pub/Sub itself: APIs, the quarantine bucket, and the roles of each kind of member.
import { writeFields, type Json } from "../../model/fields";
import type { Quarantine, ResolvedTable } from "../../model/resolved";
import { BUCKET } from "../../model/settings";

export const ROLES = {
  publish: "roles/pubsub.publisher",
  consume: "roles/pubsub.subscriber",
  view: "roles/pubsub.viewer",
  observe: ["roles/monitoring.viewer", "roles/logging.viewer"],
  useKey: "roles/cloudkms.cryptoKeyEncrypterDecrypter",
  exportToTable: ["roles/bigquery.dataEditor", "roles/bigquery.metadataViewer"],
  exportToBucket: ["roles/storage.objectCreator", "roles/storage.legacyBucketReader"],
  /** Add and read, never delete. */
  keepRecords: ["roles/storage.objectCreator", "roles/storage.objectViewer"],
} as const;

/** The APIs to enable, by short name. A destroy leaves them on, since other stacks may use them. */
export function apiFields({
  project,
  quarantine,
}: ResolvedTable): [string, { project: string; service: string; disableOnDestroy: boolean }][] {
  const apis = ["pubsub", "monitoring", ...(quarantine ? ["storage"] : [])];
  return apis.map((api) => [api, { project, service: `${api}.googleapis.com`, disableOnDestroy: false }]);
}

export function bucketName(project: string, suffix: string): string {
  return `${project.split(":").at(-1)}-quarantine-${suffix}`;
}

/** All of the quarantine bucket's arguments but its name. */
export function bucketFields({ project, labels }: ResolvedTable, { location, retention, kmsKey }: Quarantine): Json {
  return {
    project,
    labels,
    ...writeFields(BUCKET, { location, kmsKey }),
    uniformBucketLevelAccess: true,
    publicAccessPrevention: "enforced",
    retentionPolicy: retention ? { retentionPeriod: String(retention), isLocked: false } : undefined,
  };
}
