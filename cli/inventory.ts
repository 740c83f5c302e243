import type { Inventory } from "../sandbox";
import { count } from "./output";

/** Each kind of resource: its key in JSON, its names, and how many the sandbox holds. */
function countsOf(inventory: Inventory): [key: string, amount: number, singular: string, plural?: string][] {
  const sizeOf = (resources: object): number => Object.keys(resources).length;
  const grants = Object.values(inventory.iam).flatMap((roles) => Object.values(roles).flat());
  return [
    ["topics", sizeOf(inventory.topics), "topic"],
    ["subscriptions", sizeOf(inventory.subscriptions), "subscription"],
    ["schemas", sizeOf(inventory.schemas), "schema"],
    ["grants", grants.length, "grant"],
    ["alertPolicies", sizeOf(inventory.alertPolicies), "alert policy", "alert policies"],
    ["channels", sizeOf(inventory.channels), "channel"],
    ["dashboards", sizeOf(inventory.dashboards), "dashboard"],
    ["buckets", sizeOf(inventory.buckets), "bucket"],
  ];
}

export function countResources(inventory: Inventory): Record<string, number> {
  return Object.fromEntries(countsOf(inventory).map(([key, amount]) => [key, amount]));
}

export function describeResources(inventory: Inventory): string {
  const present = countsOf(inventory).filter(([, amount]) => amount > 0);
  return present.map(([, amount, singular, plural]) => count(amount, singular, plural)).join(", ") || "nothing";
}
