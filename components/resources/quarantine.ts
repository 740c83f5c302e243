import * as storage from "@pulumi/gcp/storage";
import type * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";
import type { ResolvedTable } from "../../model/resolved";
import { bucketFields, bucketName } from "../../table/expand/project";
import type { Shared } from "../inputs";

/** The name of the bucket that keeps a record of each message taken off a drain. */
export function declareQuarantine(
  parent: pulumi.Resource,
  name: string,
  resolved: ResolvedTable,
  { agent, outputs }: Pick<Shared, "agent" | "outputs">,
): pulumi.Input<string> | undefined {
  const { quarantine } = resolved;
  if (!quarantine) return undefined;
  if (quarantine.bucket) return outputs.reveal(quarantine.bucket);

  const { kmsKey, protect } = quarantine;
  const suffix = new random.RandomId(`${name}/quarantine`, { byteLength: 4 }, { parent });
  const fields = {
    ...bucketFields(resolved, quarantine),
    name: suffix.hex.apply((hex) => bucketName(resolved.project, hex)),
  };
  const dependsOn = kmsKey ? [agent.grantKeyToStorage(kmsKey)] : agent.ready;
  const opts = { parent, protect, dependsOn, deleteBeforeReplace: true };
  return new storage.Bucket(`${name}/quarantine`, outputs.reveal(fields), opts).name;
}
