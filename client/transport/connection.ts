import { v1, type PubSub } from "@google-cloud/pubsub";

/** An instance of `PubSub`. Google's own type has a private member, so it would fit only one copy of the package. */
export interface PubSubInstance {
  readonly projectId: string;
  getClientConfig(): Promise<unknown>;
}

interface Clients {
  PublisherClient: v1.PublisherClient;
  SubscriberClient: v1.SubscriberClient;
  SchemaServiceClient: v1.SchemaServiceClient;
}

type ClientOptions = NonNullable<ConstructorParameters<typeof v1.SubscriberClient>[0]>;

const CLASSES: { [Kind in keyof Clients]: new (options: ClientOptions) => Clients[Kind] } = v1;

const OLDEST_MAJOR_VERSION = 5;
/** What Google's client writes for the project until it has found it. */
export const UNKNOWN_PROJECT = "{{projectId}}";
const CONNECT_MS = 5000;
const CLOSE_CHECK_MS = 1000;

/** Upper limits. At Google's defaults, a silent connection is noticed after five minutes and retried every two. */
const PATIENCE = {
  "grpc.keepalive_time_ms": 30_000,
  "grpc.keepalive_timeout_ms": 10_000,
  "grpc.max_reconnect_backoff_ms": 3000,
};

export function requireSupported(pubsub: PubSubInstance): PubSub {
  if (typeof pubsub?.getClientConfig !== "function") throw new TypeError("pubsub: use an instance of PubSub");
  const instance = pubsub as PubSub;
  const { libVersion: version } = { ...instance.options } as ClientOptions;
  if (parseInt(String(version)) < OLDEST_MAJOR_VERSION) {
    throw new TypeError(
      `pubsub: got @google-cloud/pubsub ${String(version)}, which is too old; install version 5 or 6`,
    );
  }
  return instance;
}

/** The sandbox or emulator on this machine that a `PubSub` talks to, as `HOST:PORT`. */
export function localEmulatorOf({ isEmulator, options: { servicePath, port } }: PubSub): string | undefined {
  const isLocal = isEmulator && (servicePath === "127.0.0.1" || servicePath === "localhost");
  return isLocal ? `${servicePath}:${port}` : undefined;
}

const openClients = new WeakMap<PubSub, Partial<Clients>>();

/** A `PubSub` announces no event when it closes, so a timer looks for that, and then closes its RPC clients. */
function clientsOf(pubsub: PubSub): Partial<Clients> {
  const known = openClients.get(pubsub);
  if (known) return known;
  const clients: Partial<Clients> = {};
  openClients.set(pubsub, clients);
  const owner = new WeakRef(pubsub);
  const timer = setInterval(() => {
    if (owner.deref()?.isOpen) return;
    clearInterval(timer);
    void Promise.allSettled(Object.values(clients).map((client) => client.close()));
  }, CLOSE_CHECK_MS).unref();
  return clients;
}

/** An RPC client with the credentials and endpoint of a `PubSub`, which closes with it. */
export async function rpcClient<Kind extends keyof Clients>(pubsub: PubSub, kind: Kind): Promise<Clients[Kind]> {
  if (!pubsub.isOpen) throw new Error("the PubSub instance is closed; close it last");
  const clients = clientsOf(pubsub);
  let client: Clients[Kind] | undefined = clients[kind];
  if (!client) {
    // With a pool of its own, a new client does not inherit a connection that hangs.
    const options = { ...(await pubsub.getClientConfig()), "grpc.use_local_subchannel_pool": 1 } as ClientOptions;
    for (const [name, ms] of Object.entries(PATIENCE)) options[name] = Math.min(ms, Number(options[name] ?? ms));
    // Another call may have made the client meanwhile.
    client = clients[kind] ??= new CLASSES[kind](options);
  }
  // Left to the first call, a failure here, such as missing credentials, would be an unhandled rejection.
  await client.initialize();
  return client;
}

/** Whether it connects within a few seconds. If not, the next call starts afresh: gRPC never ends a silent handshake. */
export async function connects(pubsub: PubSub, kind: keyof Clients): Promise<boolean> {
  const client = await rpcClient(pubsub, kind);
  const stub = await client.initialize();
  const { waitForReady } = stub;
  // Over REST there is no connection to wait for.
  if (!waitForReady) return true;
  const failure = await new Promise((resolve) => waitForReady.call(stub, Date.now() + CONNECT_MS, resolve));
  if (failure) discard(pubsub, kind, client);
  return !failure;
}

/** Has the next call make a new client, and so a new connection. Calls that have this one already may still begin. */
export function discard<Kind extends keyof Clients>(pubsub: PubSub, kind: Kind, client: Clients[Kind]): void {
  const clients = clientsOf(pubsub);
  if (clients[kind] !== client) return;
  delete clients[kind];
  setTimeout(() => void client.close().catch(() => {}), CLOSE_CHECK_MS).unref();
}

export const shortName = (name: string): string => name.slice(name.lastIndexOf("/") + 1);

/** Puts a short name, or one that Google's client made before it knew the project, in the client's project. */
export async function fullName(pubsub: PubSub, kind: "topics" | "subscriptions", name: string): Promise<string> {
  const short = name.replace(`projects/${UNKNOWN_PROJECT}/${kind}/`, "");
  if (short.includes("/")) return name;
  await pubsub.getClientConfig();
  if (!pubsub.projectId) throw new Error("no project is set; give PubSub a projectId, or use full names");
  return `projects/${pubsub.projectId}/${kind}/${short}`;
}
