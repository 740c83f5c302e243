import { PubSub, type ClientConfig } from "@google-cloud/pubsub";
import { setTimeout as sleep } from "node:timers/promises";
import { GoogleAuth, PassThroughClient } from "google-auth-library";
import { explainFailure, type Purpose } from "./errors";

/** By default a server may send 64 KB a round trip, which would set the pace of reading a drain. */
const WIDE_WINDOW = { "grpc-node.flow_control_window": 16_000_000 };

export type Api = "pubsub" | "monitoring" | "logging" | "storage" | "cloudresourcemanager";

export interface ConnectionOptions {
  readonly project: string;
  /** `HOST:PORT` of the sandbox or an emulator. Every call goes there, and no credentials are looked up. */
  readonly emulatorHost?: string;
}

export interface RestCall extends Purpose {
  readonly api: Api;
  /** With the version, such as `v1/projects/P/topics`. Pass names through {@link encodeName}. */
  readonly path: string;
  /** Default: POST if there is a body, else GET. Every call is retried, so it must be safe to repeat. */
  readonly method?: "GET" | "POST" | "PUT";
  /** A list repeats its parameter. */
  readonly query?: Readonly<Record<string, string | number | readonly string[] | undefined>>;
  /** Sent as JSON, unless it is a `Buffer`. */
  readonly body?: object;
  readonly headers?: Readonly<Record<string, string>>;
}

const TIMEOUT_MS = 60_000;
// The waits add up to 5.6 seconds.
const RETRIES = 4;

/** A resource's name as a URL path. Pub/Sub allows `%` and `+` in names. */
export function encodeName(name: string): string {
  return name.split("/").map(encodeURIComponent).join("/");
}

/** One project's Google APIs: Pub/Sub's messages over gRPC, and all else over REST. */
export class Connection {
  readonly project: string;
  readonly emulatorHost: string | undefined;
  readonly pubsub: PubSub;
  private readonly auth: GoogleAuth;
  private readonly authClient?: PassThroughClient;
  private readonly clients = new Map<string, PubSub>();

  constructor({ project, emulatorHost }: ConnectionOptions) {
    this.project = project;
    this.emulatorHost = emulatorHost?.replace(/^https?:\/\/|\/+$/g, "") || undefined;
    this.authClient = this.emulatorHost ? new PassThroughClient() : undefined;
    const scopes = "https://www.googleapis.com/auth/cloud-platform";
    this.auth = new GoogleAuth({ projectId: project, scopes, authClient: this.authClient });
    this.pubsub = this.pubsubIn(undefined);
  }

  /** The client of a region's endpoint, or of the global one. The sandbox reads the region from the host that a call names. */
  pubsubIn(region: string | undefined): PubSub {
    const { project, emulatorHost, authClient } = this;
    const endpoint = `${region ? `${region}-` : ""}pubsub.googleapis.com:443`;
    const client =
      this.clients.get(endpoint) ??
      new PubSub({
        projectId: project,
        // Google's own endpoint is named too, or the library would take one from the environment.
        apiEndpoint: emulatorHost ?? endpoint,
        emulatorMode: Boolean(emulatorHost),
        // google-gax has its own copy of the auth library, whose types differ from ours.
        authClient: authClient as ClientConfig["authClient"],
        ...(emulatorHost && region && { "grpc.default_authority": endpoint }),
        ...WIDE_WINDOW,
      });
    this.clients.set(endpoint, client);
    return client;
  }

  /** Returns the JSON answer, or throws a `GoogleError`. */
  async call<T>(call: RestCall): Promise<T> {
    return (await this.send<T>(call, "json")).data;
  }

  /** Like {@link call}, for an answer that is not JSON. */
  async download(call: RestCall): Promise<{ bytes: Buffer; headers: Headers }> {
    const { data, headers } = await this.send<ArrayBuffer>(call, "arraybuffer");
    return { bytes: Buffer.from(data), headers };
  }

  /** The items in `field` of each page. A page is fetched only when the one before it has been used up, and `pauseMs` later. */
  async *items<T>(call: RestCall, field: string, pauseMs = 0): AsyncGenerator<T> {
    let pageToken: string | undefined;
    do {
      if (pageToken && pauseMs) await sleep(pauseMs);
      const paged = call.body ? { body: { ...call.body, pageToken } } : { query: { ...call.query, pageToken } };
      const page = await this.call<Record<string, unknown>>({ ...call, ...paged });
      yield* (page[field] ?? []) as T[];
      pageToken = page.nextPageToken as string | undefined;
    } while (pageToken);
  }

  /** All of {@link items}. */
  async list<T>(call: RestCall, field: string): Promise<T[]> {
    const all: T[] = [];
    for await (const item of this.items<T>(call, field)) all.push(item);
    return all;
  }

  async close(): Promise<void> {
    await Promise.all([...this.clients.values()].map((client) => client.close()));
  }

  private async send<T>(call: RestCall, responseType: "json" | "arraybuffer"): Promise<{ data: T; headers: Headers }> {
    const { api, path, query = {}, body, headers, method = body ? "POST" : "GET" } = call;
    const url = new URL(path, this.emulatorHost ? `http://${this.emulatorHost}` : `https://${api}.googleapis.com`);
    for (const [name, values] of Object.entries(query))
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    try {
      return await this.auth.request<T>({
        url,
        method,
        headers,
        data: body,
        responseType,
        timeout: TIMEOUT_MS,
        noProxy: this.emulatorHost ? [url] : [],
        retryConfig: {
          retry: RETRIES,
          httpMethodsToRetry: [method],
          // 501 is left out: an API that is not there will not be there in a second.
          statusCodesToRetry: [408, 429, 500, 502, 503, 504].map((status) => [status, status]),
        },
      });
    } catch (error) {
      throw explainFailure(error, call, this.emulatorHost);
    }
  }
}
