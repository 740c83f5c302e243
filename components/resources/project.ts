// What a table needs beside Pub/Sub and Monitoring: the APIs, and the quarantine bucket.
import * as projects from "@pulumi/gcp/projects";
import * as storage from "@pulumi/gcp/storage";
import type * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";
import type { ResolvedTable } from "../../model/resolved";
import { quarantineGrants } from "../../table/expand/grants";
import { apiFields, bucketFields, bucketName } from "../../table/expand/project";
import type { Shared } from "./shared";

export function declareApis(parent: pulumi.Resource, name: string, table: ResolvedTable): pulumi.Resource[] {
  return apiFields(table).map(([api, fields]) => new projects.Service(`${name}/${api}`, fields, { parent }));
}

/** Returns the name of the bucket that keeps a record of each message taken off a drain. */
export function declareQuarantine(
  parent: pulumi.Resource,
  name: string,
  table: ResolvedTable,
  { access, outputs }: Pick<Shared, "access" | "outputs">,
): pulumi.Input<string> | undefined {
  const { quarantine } = table;
  if (!quarantine) return undefined;
  if (quarantine.bucket) return outputs.reveal(quarantine.bucket);

  const suffix = new random.RandomId(`${name}/quarantine`, { byteLength: 4 }, { parent });
  const fields = {
    ...bucketFields(table, quarantine),
    name: suffix.hex.apply((hex) => bucketName(table.project, hex)),
  };
  const dependsOn = [...access.ready, ...access.grantOutside(quarantineGrants(table))];
  const opts = { parent, protect: quarantine.protect, dependsOn, deleteBeforeReplace: true };
  return new storage.Bucket(`${name}/quarantine`, outputs.reveal(fields), opts).name;
}
