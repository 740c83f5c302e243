import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";
import { isOnSandbox } from "../inputs/config";

/** What Google gives as usual for a grant to take effect. */
const ON_GOOGLE_MS = 120_000;
const ON_THE_SANDBOX_MS = 1000;

/**
 * What a subscription waits for. Google refuses an export whose grants have not taken effect yet. The time at which
 * they were made is kept in the state, so only the `up` that makes them waits. Under mocks nothing waits.
 */
export function onceInEffect(
  name: string,
  parent: pulumi.Resource,
  grants: pulumi.CustomResource[],
  others: pulumi.Resource[],
): pulumi.Input<pulumi.Resource[]> {
  if (grants.length === 0 || !pulumi.runtime.getEngine()) return [...others, ...grants];
  const ids = pulumi.all(grants.map((grant) => grant.id));
  const keepers = { grants: ids.apply(String), at: ids.apply(() => new Date().toISOString()) };
  const marker = new random.RandomId(
    `${name}/granted`,
    { byteLength: 1, keepers },
    { parent, dependsOn: others, ignoreChanges: ["keepers.at"] },
  );
  // A first preview skips this callback. The subscription then still follows `others`, through the marker.
  return marker.keepers.apply(async (made) => {
    const delay = isOnSandbox() ? ON_THE_SANDBOX_MS : ON_GOOGLE_MS;
    if (made?.at && !pulumi.runtime.isDryRun()) await sleep(Math.max(0, Date.parse(made.at) + delay - Date.now()));
    return [...others, ...grants];
  });
}
