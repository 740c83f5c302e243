import { z } from "zod";
import { ApiError, checked, demand } from "../errors";
import { type Iam, serviceAgent } from "../iam/policies";
import { checkLabels, Collection, type Json, page, stableNumber } from "../resources";
import { type Route, route } from "../server/rest";
import type { Timeline } from "../timeline";

/** Given `STORAGE_EMULATOR_HOST`, Google's Node client leaves the version out. */
const BUCKETS = "(?:/storage/v1)?/b";
export const BUCKET = `${BUCKETS}/{bucket}`;
const STORAGE_AGENT = "gs-project-accounts";

/** A bucket's name in IAM. */
export const bucketResource = (name: string): string => `projects/_/buckets/${name}`;

const bucketSchema = z.looseObject({
  name: z
    .string()
    .regex(/^(?!goog)(?!.*google)(?!\d+(\.\d+){3}$)[a-z0-9][a-z0-9_.-]{1,61}[a-z0-9]$/, "is not a valid bucket name"),
  location: z.string().toUpperCase().default("US"),
  storageClass: z.string().default("STANDARD"),
  labels: z.record(z.string(), z.string()).optional(),
  encryption: z.object({ defaultKmsKeyName: z.string().optional() }).optional(),
  iamConfiguration: z.looseObject({ publicAccessPrevention: z.string().default("inherited") }).prefault({}),
  retentionPolicy: z
    .looseObject({ retentionPeriod: z.coerce.number().int().min(1).max(3_155_760_000).transform(String) })
    .optional(),
});

export interface StoredObject {
  readonly metadata: Json & { generation: string; contentType: string; md5Hash: string; crc32c: string };
  readonly bytes: Buffer;
  /** Model time, from which the bucket's retention period runs. */
  readonly storedAt: number;
}

export interface Bucket {
  /** Absent for a bucket that was made outside the sandbox, and is known only by the grants on it. */
  settings?: z.infer<typeof bucketSchema>;
  readonly objects: Collection<StoredObject>;
}

/** JSON merge patch, which is how Storage updates: null removes a key. */
function merged(current: unknown, patch: unknown): unknown {
  if (typeof patch !== "object" || patch === null || Array.isArray(patch)) return patch;
  const result = new Map(Object.entries(current ?? {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else result.set(key, merged(result.get(key), value));
  }
  return Object.fromEntries(result);
}

/** Cloud Storage's buckets and their policies. */
export class Buckets {
  readonly stored = new Collection<Bucket>();
  private readonly deleted = new Set<string>();

  constructor(
    private readonly iam: Iam,
    private readonly time: Timeline,
  ) {}

  /** Finds a bucket for a caller who needs the permission `storage.<permission>` on it. */
  open(name: string, permission: string): Bucket {
    const bucket = this.stored.find(name);
    this.iam.authorize(`storage.${permission}`, bucketResource(name));
    return bucket;
  }

  routes(): Route[] {
    const { iam } = this;
    return [
      route("storage.buckets.insert", `POST ${BUCKETS}`, ({ query: { project }, body }) => {
        demand(project, "Required parameter: project.");
        iam.authorize("storage.buckets.create", `projects/${project}`);
        const name = String(body.name);
        if (this.stored.get(name)?.settings) this.stored.demandFree(name);
        const settings = this.admit(project, merged({ timeCreated: this.time.timestamp() }, body));
        this.stored.set(name, { objects: new Collection(), ...this.stored.get(name), settings });
        this.deleted.delete(name);
        iam.owners.set(bucketResource(name), project);
        return settings;
      }),
      route("storage.buckets.list", `GET ${BUCKETS}`, ({ query }) => {
        iam.authorize("storage.buckets.list", `projects/${query.project}`);
        const owned = [...this.stored].filter(([name]) => iam.owners.get(bucketResource(name)) === query.project);
        const items = owned.map(([name, { settings }]) => [name, settings] as const);
        return page("items", items, { ...query, pageSize: query.maxResults });
      }),
      route("storage.buckets.get", `GET ${BUCKET}`, ({ name }) => this.open(name, "buckets.get").settings ?? { name }),
      route("storage.buckets.patch", `PATCH ${BUCKET}`, ({ name, body }) => {
        const bucket = this.open(name, "buckets.update");
        const project = iam.owners.get(bucketResource(name)) ?? "";
        bucket.settings = this.admit(project, merged(bucket.settings, { ...body, name }));
        return bucket.settings;
      }),
      route("storage.buckets.delete", `DELETE ${BUCKET}`, ({ name }) => {
        if (this.open(name, "buckets.delete").objects.size > 0) {
          throw new ApiError("FAILED_PRECONDITION", `The bucket ${name} is not empty.`, { httpStatus: 409 });
        }
        this.stored.delete(name);
        this.deleted.add(name);
        for (const map of [iam.policies, iam.owners]) map.delete(bucketResource(name));
      }),
      route("storage.buckets.getIamPolicy", `GET ${BUCKET}/iam`, ({ name }) => iam.read(this.policyOf(name, "get"))),
      route("storage.buckets.setIamPolicy", `PUT ${BUCKET}/iam`, ({ name, body }) => {
        const policy = iam.write(this.policyOf(name, "set"), body);
        if (!this.stored.has(name)) this.stored.set(name, { objects: new Collection() });
        return policy;
      }),
      route(
        "storage.anywhereCaches.list",
        `GET ${BUCKET}/anywhereCaches`,
        ({ name }) => void this.open(name, "anywhereCaches.list"),
      ),
      route("storage.projects.serviceAccount.get", "GET /storage/v1/projects/{project}/serviceAccount", ({ name }) => ({
        email_address: serviceAgent(name, STORAGE_AGENT),
      })),
    ];
  }

  /** A stack also grants on buckets that it does not create, so any bucket not seen deleted has a policy. */
  private policyOf(name: string, verb: string): string {
    if (this.deleted.has(name)) this.stored.find(name);
    this.iam.authorize(`storage.buckets.${verb}IamPolicy`, bucketResource(name));
    return bucketResource(name);
  }

  private admit(project: string, given: unknown): Bucket["settings"] {
    const settings = checked(bucketSchema, given);
    checkLabels(settings.labels);
    const key = settings.encryption?.defaultKmsKeyName;
    const agent = serviceAgent(project, STORAGE_AGENT);
    if (key && !this.iam.allows(`serviceAccount:${agent}`, "cloudkms.cryptoKeyVersions.useToEncrypt", key)) {
      throw new ApiError("PERMISSION_DENIED", `Cloud Storage's service account ${agent} may not use the key ${key}.`);
    }
    return { ...settings, kind: "storage#bucket", id: settings.name, projectNumber: stableNumber(project) };
  }
}
