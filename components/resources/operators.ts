import * as projects from "@pulumi/gcp/projects";
import type * as pulumi from "@pulumi/pulumi";
import { groupBy } from "../../model/group-by";
import type { ResolvedTable } from "../../model/resolved";
import { operatorGrants } from "../../table/expand/grants";
import { Grants } from "./grants";
import type { Shared } from "./shared";

/** Names the grants on the stack's own bucket, whose real name is not known yet. No bucket can have a colon in its name. */
const OWN_BUCKET = ":quarantine";

/** Gives the people on call what the `dlq` commands need. `targets` are the table's topics and subscriptions. */
export function grantOperators(
  parent: pulumi.Resource,
  name: string,
  table: ResolvedTable,
  targets: readonly Grants[],
  { access, quarantineBucket }: Shared,
): void {
  const { project, quarantine } = table;
  const wanted = operatorGrants(table);
  const byTarget = groupBy(wanted, ({ target }) => target);
  for (const grants of targets) access.grantOn(grants, byTarget.get(grants.target.name) ?? []);

  const onProject = new Grants(
    { name: `${name}/project`, project },
    { parent },
    (grant, args, opts) => new projects.IAMMember(grant, { project, ...args }, opts),
  );
  for (const each of wanted) {
    if (each.on === "project") access.grant(onProject, each);
    if (each.on === "quarantine bucket")
      access.grant(access.onBucket(quarantine?.bucket ?? OWN_BUCKET, quarantineBucket), each);
  }
}
