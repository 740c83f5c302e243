import * as bigquery from "@pulumi/gcp/bigquery";
import * as kms from "@pulumi/gcp/kms";
import * as projects from "@pulumi/gcp/projects";
import * as storage from "@pulumi/gcp/storage";
import * as pulumi from "@pulumi/pulumi";
import { parseBigQueryTable, tableIn } from "../../model/names";
import { isUnknown } from "../../model/unknown";
import type { WantedGrant } from "../../table/expand/grants";
import type { Outputs } from "../inputs/outputs";
import { Bindings, Grants, type DeclareGrant } from "./grants";

/** Declares the grants that table/expand/grants.ts lists. It knows Google's agents, and the targets outside Pub/Sub. */
export class Access {
  /** The keys, tables and buckets that have a grant so far, by the name that their grants start with. */
  private readonly outside = new Map<string, Grants>();
  private readonly bindings = new Bindings();

  private constructor(
    private readonly name: string,
    private readonly project: string,
    private readonly outputs: Outputs,
    private readonly opts: pulumi.CustomResourceOptions,
    /** What every other resource waits for: in a table, the APIs and the service agent. */
    readonly ready: pulumi.Resource[],
    private pubsubAgent?: pulumi.Input<string>,
  ) {}

  static forTable(name: string, project: string, outputs: Outputs, opts: pulumi.CustomResourceOptions): Access {
    const identity = declareIdentity(name, project, opts);
    return new Access(name, project, outputs, { parent: opts.parent }, [identity], memberOf(identity));
  }

  /** Another lone component may rely on the same grant on a key, table or bucket, so those grants outlive this one. */
  static forOne(
    parent: pulumi.Resource,
    name: string,
    project: string,
    outputs: Outputs,
    agent?: pulumi.Input<string>,
  ): Access {
    return new Access(name, project, outputs, { parent, retainOnDelete: true }, [], agent);
  }

  /** Declares the grants among `wanted` that are on one topic or subscription, and returns the service agent's. */
  grantOn(target: Grants, wanted: readonly WantedGrant[]): pulumi.Resource[] {
    const forAgent: pulumi.Resource[] = [];
    for (const each of wanted.filter((grant) => target.isTargetOf(grant))) {
      const resource = this.grant(target, each);
      if (each.to === "Pub/Sub") forAgent.push(resource);
    }
    return forAgent;
  }

  /** Declares the grants among `wanted` that are on keys, tables and buckets. Google checks them when it creates their user. */
  grantOutside(wanted: readonly WantedGrant[]): pulumi.CustomResource[] {
    return wanted.flatMap((each) => {
      if (each.on === "key") return this.grant(this.onKey(each), each);
      if (each.on === "table") return this.grant(this.onTable(each.target), each);
      return each.on === "bucket" ? this.grant(this.onBucket(each.target), each) : [];
    });
  }

  grant(target: Grants, { role, to }: WantedGrant): pulumi.CustomResource {
    if (to === "Pub/Sub") {
      this.pubsubAgent ??= memberOf(declareIdentity(this.name, this.project, this.opts));
      return target.addAgent(role, this.pubsubAgent);
    }
    if (to === "Cloud Storage") {
      const opts = { parent: this.opts.parent, dependsOn: this.ready };
      return target.addAgent(role, storage.getProjectServiceAccountOutput({ project: this.project }, opts).member);
    }
    // An export's account that is an Output has no name of its own, so its grant is named after its key.
    const label = this.outputs.labelOf(to.name.replace("serviceAccount:", ""));
    return target.addMember(role, label ? `principal://${label}` : to.name, this.outputs.reveal(to.value));
  }

  onBucket(target: string, bucket = this.outputs.reveal(target)): Grants {
    const declare: DeclareGrant = (name, args, opts) => new storage.BucketIAMMember(name, { bucket, ...args }, opts);
    return this.on(target, (id) => `buckets/${id}`, declare);
  }

  private onTable(id: string): Grants {
    const table = pulumi
      .output(this.outputs.reveal(id))
      .apply((known) => tableIn(isUnknown(known) ? known : parseBigQueryTable(known), this.project));
    const on = { project: table.project, datasetId: table.dataset, tableId: table.table };
    return this.on(id, String, (name, args, opts) => new bigquery.IamMember(name, { ...on, ...args }, opts));
  }

  /** Stored messages keep the key that they were written with, so its grant stays when the key leaves the table. */
  private onKey({ target, to }: WantedGrant): Grants {
    const cryptoKeyId = this.outputs.reveal(target);
    const declare: DeclareGrant = (name, args, opts) =>
      new kms.CryptoKeyIAMMember(name, { cryptoKeyId, ...args }, opts);
    // Both agents' grants end in `service-agent`, so the target's name tells them apart.
    return this.on(target, (id) => (to === "Cloud Storage" ? `${id}/storage` : id), declare, true);
  }

  /** Two Outputs may turn out to be one target, so a grant on an Output is named after its key, and stays on delete. */
  private on(target: string, nameOf: (id: string) => string, declare: DeclareGrant, isRetained = false): Grants {
    const label = this.outputs.labelOf(target);
    const name = `${this.name}/${nameOf(label ?? target)}`;
    const known = this.outside.get(name);
    if (known) return known;

    const literalName = label
      ? pulumi.output(this.outputs.reveal(target)).apply((id) => `${this.name}/${nameOf(id)}`)
      : undefined;
    const opts = { ...this.opts, ...((isRetained || label) && { retainOnDelete: true }) };
    const grants = new Grants({ name, literalName, project: this.project }, opts, declare, this.bindings);
    this.outside.set(name, grants);
    return grants;
  }
}

function declareIdentity(name: string, project: string, opts: pulumi.CustomResourceOptions): projects.ServiceIdentity {
  return new projects.ServiceIdentity(`${name}/service-agent`, { project, service: "pubsub.googleapis.com" }, opts);
}

function memberOf(identity: projects.ServiceIdentity): pulumi.Output<string> {
  return pulumi.interpolate`serviceAccount:${identity.email}`;
}
