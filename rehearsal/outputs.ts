// What `Messaging` would output for a stack that stands in the sandbox.
import { subscriptionPath, topicPath } from "../model/paths";
import { mergeTables, type ResolvedTable } from "../model/resolved";
import { byPath, type Topology } from "../model/topology";
import { clientSettings, type ClientSettings } from "../table/expand/client-settings";

export interface StackOutputs {
  /** As in the stack's outputs: each topic's full name, by row. */
  readonly topics: Record<string, string>;
  /** As in the stack's outputs: each row's options for the client. With a `speed`, they pass it on. */
  readonly subscriptions: Record<string, ClientSettings & { readonly speed?: number }>;
  readonly quarantineBucket?: string;
}

export function outputsOf(tables: readonly ResolvedTable[], deployed: Topology, speed?: number): StackOutputs {
  const { topics, subscriptions, quarantine } = mergeTables(tables);
  const byName = byPath(deployed.subscriptions);
  const topicRows = new Map(topics.map((row) => [topicPath(row.project, row.name), row]));
  const settings = subscriptions.map((row) => {
    const ofRow = clientSettings(row, topicRows.get(row.topic), byName.get(subscriptionPath(row.project, row.name)));
    return [row.row, { ...ofRow, ...(speed !== undefined && { speed }) }] as const;
  });
  return {
    topics: Object.fromEntries([...topicRows].map(([path, { row }]) => [row, path])),
    subscriptions: Object.fromEntries(settings),
    quarantineBucket: quarantine?.bucket ?? deployed.buckets.find(({ row }) => row)?.name,
  };
}
