import * as bigquery from "@pulumi/gcp/bigquery";
import * as kms from "@pulumi/gcp/kms";
import * as projects from "@pulumi/gcp/projects";
import * as storage from "@pulumi/gcp/storage";
import * as pulumi from "@pulumi/pulumi";
import { parseBigQueryTable, tableId, tableIn } from "../../model/names";
import type { Delivery, ResolvedTable } from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { apiFields, ROLES } from "../../table/expand/project";
import type { Outputs } from "../inputs/outputs";
import { Bindings, Grants, type DeclareGrant, type Grantees } from "./grants";

export function declareApis(parent: pulumi.Resource, name: string, resolved: ResolvedTable): pulumi.Resource[] {
  return apiFields(resolved).map(
    ([api, fields]) => new projects.Service(`${name}/${api}`, fields as unknown as projects.ServiceArgs, { parent }),
  );
}

/** The account that Pub/Sub itself acts as, and the grants on keys, tables and buckets, which the stack does not own. */
export class ServiceAgent {
  private readonly targets = new Map<string, Grants>();
  private readonly bindings = new Bindings();

  private constructor(
    private readonly name: string,
    private readonly project: string,
    private readonly outputs: Outputs,
    private readonly opts: pulumi.CustomResourceOptions,
    /** What everything else waits for. */
    readonly ready: pulumi.Resource[],
    private identity?: pulumi.Input<string>,
  ) {}

  static declare(name: string, project: string, outputs: Outputs, opts: pulumi.CustomResourceOptions): ServiceAgent {
    const identity = declareIdentity(name, project, opts);
    return new ServiceAgent(name, project, outputs, { parent: opts.parent }, [identity], memberOf(identity));
  }

  /** For a lone component. Another may rely on the same key or table, so its grants there outlive it. */
  static forOne(
    parent: pulumi.Resource,
    name: string,
    project: string,
    outputs: Outputs,
    member?: pulumi.Input<string>,
  ): ServiceAgent {
    return new ServiceAgent(name, project, outputs, { parent, retainOnDelete: true }, [], member);
  }

  get member(): pulumi.Input<string> {
    return (this.identity ??= memberOf(declareIdentity(this.name, this.project, this.opts)));
  }

  grantKey(cryptoKeyId: string): pulumi.Resource {
    return this.onKey(cryptoKeyId, "").addAgent(ROLES.useKey, this.member);
  }

  /** A bucket's key is used by Cloud Storage's own agent. */
  grantKeyToStorage(cryptoKeyId: string): pulumi.Resource {
    const { member } = storage.getProjectServiceAccountOutput(
      { project: this.project },
      { parent: this.opts.parent, dependsOn: this.ready },
    );
    return this.onKey(cryptoKeyId, "/storage").addAgent(ROLES.useKey, member);
  }

  /** Google checks these when an export is created. */
  grantDelivery({ bigquery, cloudStorage }: Delivery): pulumi.Resource[] {
    const account = (bigquery ?? cloudStorage)?.serviceAccount;
    const grantAll = (grants: Grants, roles: readonly string[]): pulumi.Resource[] =>
      roles.flatMap((role) => (account ? grants.add(role, this.writer(account)) : grants.addAgent(role, this.member)));
    if (bigquery) return grantAll(this.onTable(tableId(bigquery.table)), ROLES.exportToTable);
    return cloudStorage ? grantAll(this.onBucket(cloudStorage.bucket), ROLES.exportToBucket) : [];
  }

  onBucket(target: string, bucket = this.outputs.reveal(target)): Grants {
    return this.on(
      target,
      (id) => `buckets/${id}`,
      (name, args, opts) => new storage.BucketIAMMember(name, { bucket, ...args }, opts),
    );
  }

  /** One that is an Output is named by its row. */
  private writer(account: string): Grantees {
    const label = this.outputs.labelOf(account);
    return { [label ? `principal://${label}` : account]: this.outputs.reveal(account) };
  }

  private onTable(id: string): Grants {
    const table = pulumi
      .output(this.outputs.reveal(id))
      .apply((known) => tableIn(isUnknown(known) ? known : parseBigQueryTable(known), this.project));
    const on = { project: table.project, datasetId: table.dataset, tableId: table.table };
    return this.on(id, String, (name, args, opts) => new bigquery.IamMember(name, { ...on, ...args }, opts));
  }

  /** What was stored under a key stays under it, so the grant outlives the key's place in the table. */
  private onKey(key: string, suffix: string): Grants {
    const cryptoKeyId = this.outputs.reveal(key);
    const declare: DeclareGrant = (name, args, opts) =>
      new kms.CryptoKeyIAMMember(name, { cryptoKeyId, ...args }, opts);
    return this.on(key, (id) => id + suffix, declare, true);
  }

  /** Two Outputs may be one target, so a grant on an Output is named by its row, and kept on delete. */
  private on(target: string, nameOf: (id: string) => string, declare: DeclareGrant, isKept = false): Grants {
    const label = this.outputs.labelOf(target);
    const name = `${this.name}/${nameOf(label ?? target)}`;
    if (!this.targets.has(name)) {
      const resolved = label ? pulumi.output(this.outputs.reveal(target)) : undefined;
      const literalName = resolved?.apply((id) => `${this.name}/${nameOf(id)}`);
      const opts = { ...this.opts, ...((isKept || label) && { retainOnDelete: true }) };
      this.targets.set(name, new Grants({ name, literalName, project: this.project }, opts, declare, this.bindings));
    }
    return this.targets.get(name)!;
  }
}

function declareIdentity(name: string, project: string, opts: pulumi.CustomResourceOptions): projects.ServiceIdentity {
  return new projects.ServiceIdentity(`${name}/service-agent`, { project, service: "pubsub.googleapis.com" }, opts);
}

function memberOf(identity: projects.ServiceIdentity): pulumi.Output<string> {
  return pulumi.interpolate`serviceAccount:${identity.email}`;
}
