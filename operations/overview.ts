// How every subscription of a project stands, the worst first. It pulls nothing.
import type { StoredKeys } from "../model/rules/support/facts";
import { shortName } from "../model/paths";
import { deliveryOf, type Subscription } from "../model/topology";
import { BUCKET_LABEL } from "../table/expand/pubsub";
import { HOUR, MINUTE } from "../text/duration";
import { messageOf } from "../text/errors";
import { encodeName, readHistories, type Connection, type Sample } from "./google";
import { LiveProject } from "./project";
import { storedKeysOf } from "./store/blocked";
import type { ServiceStore } from "./store/service-store";
import { groupBy } from "../model/group-by";

/** The last hour of a gauge, the oldest point first: seconds since 1970, and the value. */
export type History = readonly (readonly [number, number])[];

export interface Gauges {
  /** Absent without a recent point, which does not mean empty. */
  readonly depth?: number;
  readonly oldestAgeSeconds?: number;
  readonly depths: History;
  readonly ages: History;
}

export interface OpenAlert {
  readonly title: string;
  readonly severity?: string;
  readonly openedAt: string;
}

/** From the worst to the best. */
const STANDINGS = ["alert", "stuck", "behind", "unknown", "ok"] as const;
export type Standing = (typeof STANDINGS)[number];

export interface OverviewRow {
  readonly name: string;
  readonly topic: string;
  readonly delivery: string;
  readonly standing: Standing;
  readonly backlog: Gauges;
  /** Its figures are those of all the subscriptions that share it. */
  readonly drain?: Gauges & { readonly name: string };
  /** Its own, and its drain's. */
  readonly alerts: readonly OpenAlert[];
  readonly stored?: StoredKeys;
}

export interface Overview {
  readonly rows: readonly OverviewRow[];
  /** The time of Monitoring's newest point. */
  readonly sampledAt?: Date;
  /** Why a part is missing, with the role that it needs. */
  readonly unread: { metrics?: string; alerts?: string; store?: string };
}

interface Alert {
  readonly state: string;
  readonly openTime: string;
  readonly resource?: { readonly labels?: Record<string, string> };
  readonly policy?: { readonly displayName?: string; readonly severity?: string };
}

const RECENT_MS = 15 * MINUTE * 1000;
const BEHIND_SECONDS = 5 * MINUTE;

export async function overview(connection: Connection, store?: ServiceStore): Promise<Overview> {
  const all = await new LiveProject(connection).subscriptions();
  const queues = new Set(all.flatMap(({ deadLetter }) => deadLetter?.topic ?? []));
  const isDrain = ({ topic, deadLetter }: Subscription): boolean => queues.has(topic) && !deadLetter;
  const sources = all.filter((each) => !isDrain(each));
  const drains = groupBy(all.filter(isDrain), ({ topic }) => topic);

  const unread: Overview["unread"] = {};
  const without =
    (part: keyof Overview["unread"]) =>
    (error: unknown): undefined =>
      void (unread[part] = messageOf(error));
  const [depths, ages, alerts, stored] = await Promise.all([
    readHistories(connection, "depth", HOUR * 1000).catch(without("metrics")),
    readHistories(connection, "age", HOUR * 1000).catch(without("metrics")),
    openAlerts(connection).catch(without("alerts")),
    store && storedKeysOf(store, sources).catch(without("store")),
  ]);
  const gaugesOf = (name: string): Gauges => ({
    depth: latest(depths?.get(name)),
    oldestAgeSeconds: latest(ages?.get(name)),
    depths: historyOf(depths?.get(name)),
    ages: historyOf(ages?.get(name)),
  });

  const rows = sources.map((source): OverviewRow => {
    const { name, path, topic, deadLetter } = source;
    const readers = drains.get(deadLetter?.topic ?? "");
    const drain = readers?.find(({ labels }) => labels[BUCKET_LABEL]) ?? readers?.[0];
    const facts = {
      backlog: gaugesOf(name),
      drain: drain && { name: drain.name, ...gaugesOf(drain.name) },
      alerts: [name, drain?.name].flatMap((each) => (each && alerts?.get(each)) || []),
      stored: stored?.get(path),
    };
    return { name, topic: shortName(topic), delivery: deliveryOf(source), standing: standingOf(facts), ...facts };
  });
  const newest = [...(depths?.values() ?? [])].reduce((time, [sample]) => Math.max(time, +(sample?.time ?? 0)), 0);
  return { rows: rows.toSorted(worstFirst), sampledAt: newest ? new Date(newest) : undefined, unread };
}

function standingOf({
  alerts,
  drain,
  stored,
  backlog,
}: Pick<OverviewRow, "alerts" | "drain" | "stored" | "backlog">): Standing {
  if (alerts.length > 0) return "alert";
  if (drain?.depth || stored?.blockedKeys || stored?.isRewinding) return "stuck";
  if ((backlog.oldestAgeSeconds ?? 0) > BEHIND_SECONDS) return "behind";
  return backlog.depth === undefined || (drain && drain.depth === undefined) ? "unknown" : "ok";
}

/** Rows that are well stay in order of name, so that they do not jump about. */
function worstFirst(a: OverviewRow, b: OverviewRow): number {
  const rank = ({ standing }: OverviewRow): number => STANDINGS.indexOf(standing);
  const letters = ({ drain }: OverviewRow): number => drain?.depth ?? 0;
  const age = ({ standing, backlog }: OverviewRow): number => (standing === "ok" ? 0 : (backlog.oldestAgeSeconds ?? 0));
  return rank(a) - rank(b) || letters(b) - letters(a) || age(b) - age(a);
}

const latest = ([sample]: readonly Sample[] = []): number | undefined =>
  sample && +sample.time > Date.now() - RECENT_MS ? sample.value : undefined;

const historyOf = (samples: readonly Sample[] = []): History =>
  samples.map(({ time, value }) => [Math.round(+time / 1000), value] as const).reverse();

/** By the subscription's short name. A metrics scope can also hold the alerts of other projects. */
async function openAlerts(connection: Connection): Promise<Map<string, OpenAlert[]>> {
  const { project } = connection;
  const call = {
    api: "monitoring",
    path: `v3/projects/${encodeName(project)}/alerts`,
    query: { filter: "state=OPEN", pageSize: 1000 },
    action: `list the open alerts of ${project}`,
    role: "roles/monitoring.viewer",
  } as const;
  const open = new Map<string, OpenAlert[]>();
  for (const { state, openTime, resource, policy } of await connection.list<Alert>(call, "alerts")) {
    const { subscription_id: name, project_id: owner = project } = resource?.labels ?? {};
    if (state !== "OPEN" || !name || owner !== project) continue;
    const alert = { title: policy?.displayName ?? "An alert", severity: policy?.severity, openedAt: openTime };
    open.set(name, [...(open.get(name) ?? []), alert]);
  }
  return open;
}
