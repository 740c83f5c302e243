// Reads a live project, and never changes it.
import type { PubSub } from "@google-cloud/pubsub";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { AlertIndex } from "../../model/alerts/watchers";
import { groupBy } from "../../model/group-by";
import { isProjectPath, projectOf } from "../../model/paths";
import { grantsIn, type Binding } from "../../model/read/declared";
import { readSubscription, readTopic } from "../../model/read/google";
import type { Labels } from "../../model/fields";
import {
  byPath,
  DELETED_TOPIC,
  serviceAgent,
  type AlertPolicy,
  type Channel,
  type Grant,
  type Resource,
  type Schema,
  type Subscription,
  type Topic,
} from "../../model/topology";
import { encodeName, GoogleError, tolerate, type Api, type Connection, type RestCall } from "../google";

export interface Snapshot {
  readonly name: string;
  readonly expireTime: string;
  readonly labels?: Labels;
}

export interface ProjectOptions {
  /** `total` grows as one answer leads to further calls. */
  readonly onProgress?: (done: number, total: number, isWaitingForQuota: boolean) => void;
  /** At most `calls` start within any `perMs`. */
  readonly quota?: { readonly calls: number; readonly perMs: number };
}

/** Half of Google's 6,000 administrative calls a minute, which leaves room for a deployment that runs meanwhile. */
const QUOTA = { calls: 3000, perMs: 60_000 };
const CALLS_AT_ONCE = 16;
const PAGE = { pageSize: 1000 };
const VIEWER = "roles/pubsub.viewer";

/** A lost connection or login is no refusal, since every other call would fail too. */
function isRefusal(error: unknown): error is GoogleError {
  return error instanceof GoogleError && Boolean(error.status) && error.status !== 401;
}

/** For `.catch`: returns Google's refusal as the answer, and rethrows any other error. */
export function asAnswer(error: unknown): GoogleError {
  if (isRefusal(error)) return error;
  throw error;
}

/**
 * Asks Google for each thing once, a few at a time, and within the quota, so callers should share one instance. Its
 * methods throw a `GoogleError`.
 */
export class LiveProject {
  readonly project: string;
  private readonly answers = new Map<string, Promise<unknown>>();
  private readonly limit = pLimit(CALLS_AT_ONCE);
  private readonly starts: number[] = [];
  private readonly failed = new AbortController();
  private asked = 0;
  private done = 0;

  constructor(
    readonly connection: Connection,
    private readonly options: ProjectOptions = {},
  ) {
    this.project = connection.project;
    setMaxListeners(CALLS_AT_ONCE, this.failed.signal);
  }

  /** In order of name. */
  topics(): Promise<readonly Topic[]> {
    return this.all("topics", readTopic);
  }

  /** In order of name. */
  subscriptions(): Promise<readonly Subscription[]> {
    return this.all("subscriptions", readSubscription);
  }

  /** The project's subscriptions that dead-letter to this topic. Undefined if the caller may not list them. */
  async sourcesOf(topic: string): Promise<readonly Subscription[] | undefined> {
    const index = async () => groupBy(await this.subscriptions(), ({ deadLetter }) => deadLetter?.topic);
    const sources = await this.once("sources", index).catch(tolerate(403));
    return sources && (sources.get(topic) ?? []);
  }

  /** A subscription in any project, or undefined if there is none. A grant on the subscription itself is enough. */
  async subscription(path: string): Promise<Subscription | undefined> {
    const index = async () => byPath(await this.subscriptions());
    const listed = projectOf(path) === this.project && (await this.once("by path", index).catch(tolerate(403)));
    return listed ? listed.get(path) : this.get(path).then(readSubscription, tolerate(404));
  }

  /** The client for a topic's messages. A topic that limits where they are stored refuses some calls from other regions. */
  async endpointFor(path: string, use: "publish" | "pull"): Promise<PubSub> {
    const topic = path === DELETED_TOPIC ? undefined : await this.topic(path).catch(tolerate(403, 404));
    const isLimited = use === "publish" || topic?.enforceInTransit;
    return this.connection.pubsubIn(isLimited ? topic?.regions[0] : undefined);
  }

  async topic(path: string): Promise<Topic> {
    return readTopic(await this.get(path));
  }

  /** The paths of a topic's subscriptions, in whichever project they are. */
  subscriptionsOf(topic: string): Promise<string[]> {
    return this.list("pubsub", topic, "subscriptions", VIEWER);
  }

  async schema(path: string): Promise<Schema> {
    const { type, definition } = await this.get<Schema>(path, "pubsub", { view: "FULL" });
    return { path, type, definition };
  }

  snapshot(path: string): Promise<Snapshot> {
    return this.get(path);
  }

  /** The IDs of a schema's revisions, the newest first. */
  async revisionsOf(schema: string): Promise<string[]> {
    const call = {
      api: "pubsub",
      role: VIEWER,
      path: `v1/${encodeName(schema)}:listRevisions`,
      action: `list the revisions of ${schema}`,
    } as const;
    const revisions = await this.ask(call, () => this.connection.list<{ revisionId: string }>(call, "schemas"));
    return revisions.map(({ revisionId }) => revisionId);
  }

  alerts(project = this.project): Promise<AlertIndex> {
    const list = <T>(kind: string) =>
      this.list<T>("monitoring", `projects/${project}`, kind, "roles/monitoring.viewer");
    return this.once(`alerts of ${project}`, async () => {
      const both = await Promise.all([list<AlertPolicy>("alertPolicies"), list<Channel>("notificationChannels")]);
      return new AlertIndex(...both);
    });
  }

  async serviceAgent(): Promise<string> {
    const project = await this.get<{ projectNumber: string }>(`projects/${this.project}`, "cloudresourcemanager");
    return serviceAgent(project.projectNumber);
  }

  /** The grants on a topic, a subscription or a project. Only version 3 of a policy shows conditions. */
  async grantsOn(resource: string): Promise<Grant[]> {
    const where: Pick<RestCall, "api" | "body" | "query"> = isProjectPath(resource)
      ? { api: "cloudresourcemanager", body: { options: { requestedPolicyVersion: 3 } } }
      : { api: "pubsub", query: { "options.requestedPolicyVersion": 3 } };
    const call = {
      ...where,
      path: `v1/${encodeName(resource)}:getIamPolicy`,
      action: `read the grants on ${resource}`,
      role: "roles/iam.securityReviewer",
    };
    const { bindings = [] } = await this.ask(call, () => this.connection.call<{ bindings?: Binding[] }>(call));
    return grantsIn(resource, bindings);
  }

  private all<T extends Resource>(kind: string, read: (json: { name: string }) => T): Promise<T[]> {
    return this.once(kind, async () => {
      const found = await this.list<{ name: string }>("pubsub", `projects/${this.project}`, kind, VIEWER);
      return found.map(read).sort((a, b) => (a.path < b.path ? -1 : 1));
    });
  }

  private get<T = { name: string }>(name: string, api: Api = "pubsub", query?: RestCall["query"]): Promise<T> {
    const call = { api, query, role: VIEWER, path: `v1/${encodeName(name)}`, action: `read ${name}` };
    return this.ask(call, () => this.connection.call<T>(call));
  }

  private list<T>(api: Api, parent: string, kind: string, role: string): Promise<T[]> {
    const path = `${api === "monitoring" ? "v3" : "v1"}/${encodeName(parent)}/${kind}`;
    const call = { api, role, path, query: PAGE, action: `list the ${kind} of ${parent}` };
    return this.ask(call, () => this.connection.list<T>(call, kind));
  }

  private ask<T>({ path }: RestCall, send: () => Promise<T>): Promise<T> {
    return this.once(path, () => {
      this.asked++;
      return this.limit(() => this.inTurn(send));
    });
  }

  private once<T>(key: string, work: () => Promise<T>): Promise<T> {
    if (!this.answers.has(key)) this.answers.set(key, work());
    return this.answers.get(key) as Promise<T>;
  }

  private async inTurn<T>(send: () => Promise<T>): Promise<T> {
    const { quota = QUOTA, onProgress } = this.options;
    const { signal } = this.failed;
    const now = performance.now();
    const start = Math.max(now, (this.starts.at(-quota.calls) ?? -Infinity) + quota.perMs);
    this.starts.push(start);
    try {
      signal.throwIfAborted();
      if (start > now) await sleep(start - now, undefined, { signal });
      return await send();
    } catch (error) {
      if (isRefusal(error)) throw error;
      // Thousands of waiting calls would each fail in turn.
      this.failed.abort(error);
      throw signal.reason;
    } finally {
      this.done++;
      onProgress?.(this.done, this.asked, (this.starts.at(-1) ?? 0) > performance.now());
    }
  }
}
