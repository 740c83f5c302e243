// A local model of the Google APIs that the stack uses, for rehearsals and tests. It is not Google Cloud.
import { FaultInjector, type Faults } from "./faults";
import { type Harsh, Harshness, seededRandom } from "./harsh";
import { customRoleRoutes } from "./iam/custom-roles";
import { keyRoutes } from "./iam/id-tokens";
import { Iam } from "./iam/policies";
import { loggingRoutes } from "./logging";
import { alertsRoute } from "./monitoring/alerts";
import { Alerting, type Incident } from "./monitoring/incidents";
import { Metrics } from "./monitoring/metrics";
import { MonitoringSettings } from "./monitoring/settings";
import { timeSeriesRoute } from "./monitoring/time-series";
import { Projects } from "./projects";
import { policyHandlers, subscriptionHandlers, topicHandlers } from "./pubsub/admin";
import { Broker } from "./pubsub/broker";
import { messageHandlers } from "./pubsub/messages";
import { pubsubType, toJson } from "./pubsub/protos";
import { pubsubRoutes } from "./pubsub/rpc";
import { schemaHandlers } from "./pubsub/schemas/handlers";
import { snapshotHandlers } from "./pubsub/snapshots";
import type { Json } from "./resources";
import { grpcServer } from "./server/grpc";
import { listen } from "./server/listener";
import { restListener } from "./server/rest";
import { Buckets } from "./storage/buckets";
import { objectRoutes } from "./storage/objects";
import { Timeline } from "./timeline";
import { variablesFor } from "./variables";

export type { StatusName } from "./errors";
export type { Call, CallHook, CallMatch, Failure, Faults } from "./faults";
export { type Harsh, HARSH_BEHAVIOURS, type HarshBehaviour } from "./harsh";
export type { Incident };

export interface SandboxOptions {
  /** The loopback port for both gRPC and REST. Default: a free one. */
  readonly port?: number;
  /** How many times faster backoff, retention, expiry and alert windows run. Ack deadlines do not. Default: 1. */
  readonly speed?: number;
  /** The wall clock, in milliseconds since 1970. Default: `Date.now`. */
  readonly clock?: () => number;
  /** Decides the order of delivery wherever Google promises none, and when harsh behaviours strike. Default: 1. */
  readonly seed?: number;
  /** Does the unkind things that Google's documentation allows: all of them, or those listed. Default: none. */
  readonly harsh?: Harsh;
  /** The IAM member, such as `user:ana@example.com`, whose roles callers are held to. Default: an owner. */
  readonly as?: string;
  /** The region nearest to the callers, which a topic's storage policy may refuse. Default: an allowed one. */
  readonly region?: string;
}

/** Every stored resource as REST shows it, by full name. Creation times are left out, so that two can be compared. */
export interface Inventory {
  readonly topics: Record<string, Json>;
  readonly subscriptions: Record<string, Json>;
  readonly snapshots: Record<string, Json>;
  readonly schemas: Record<string, Json>;
  /** Members by resource and role. A bucket is `projects/_/buckets/NAME`. */
  readonly iam: Record<string, Record<string, string[]>>;
  readonly customRoles: Record<string, Json>;
  readonly alertPolicies: Record<string, Json>;
  readonly channels: Record<string, Json>;
  readonly dashboards: Record<string, Json>;
  readonly buckets: Record<string, Json>;
  readonly services: Record<string, Json>;
}

export interface Sandbox {
  /** `127.0.0.1:PORT`. */
  readonly host: string;
  /** `http://127.0.0.1:PORT`. */
  readonly url: string;
  /** The variables that point Google's clients and gcloud here, and keep them from looking for credentials. */
  readonly env: Record<string, string>;
  readonly faults: Faults;
  /** Holds callers to this member's roles from now on. `undefined` is an owner. */
  actAs(member: string | undefined): void;
  /** Each permission that calls have needed since the last `actAs`, granted or not, with the resources it was for. */
  permissionsUsed(): Record<string, string[]>;
  /** Moves the callers to this region from now on. `undefined` is whichever a topic allows. */
  setRegion(region: string | undefined): void;
  /** Changes the harsh behaviours from now on, so that a test can set its scene in peace. */
  setHarsh(harsh: Harsh): void;
  /** Moves model time on at once. Leases follow the wall clock, and so do not run out. */
  skip(ms: number): void;
  /** Milliseconds of model time since the sandbox started. */
  now(): number;
  /** Every incident so far, oldest first. */
  incidents(): Incident[];
  /** How many messages an export subscription, by full name, was given. They are not kept. */
  exported(subscription: string): number;
  inventory(): Inventory;
  /** Stops serving and forgets everything. */
  close(): Promise<void>;
}

/** How often, in real time, waiting consumers are served what time has made due. */
const TICK_MS = 20;
/** A tick visits every subscription, so with hundreds it comes less often. */
const TICK_MS_EACH = 0.1;

/** Starts an empty sandbox, which keeps its state in memory and listens on loopback only. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const time = new Timeline(options.clock, options.speed);
  const { seed = 1 } = options;
  const harsh = new Harshness(seed);
  harsh.choose(options.harsh ?? false);
  const iam = new Iam(time, harsh);
  iam.actAs(options.as);
  const faults = new FaultInjector();
  const broker = new Broker(time, iam, new Metrics(harsh), faults, harsh, seededRandom(seed));
  broker.regions.moveTo(options.region);
  const advance = (): void => broker.advance();
  const alerting = new Alerting(time, broker.metrics);
  const monitoring = new MonitoringSettings(iam, alerting, advance);
  const buckets = new Buckets(iam, time);
  const projects = new Projects(iam);

  const handlerSets = [
    messageHandlers,
    topicHandlers,
    subscriptionHandlers,
    snapshotHandlers,
    schemaHandlers,
    policyHandlers,
  ];
  const handlers = Object.fromEntries(handlerSets.flatMap((handlersOf) => Object.entries(handlersOf(broker))));
  const routes = [
    ...pubsubRoutes(handlers),
    ...monitoring.routes(),
    timeSeriesRoute(broker),
    alertsRoute(broker, alerting),
    broker.activity.route(),
    ...buckets.routes(),
    ...objectRoutes(buckets, time, harsh),
    ...loggingRoutes(iam, time, harsh),
    ...projects.routes(),
    ...customRoleRoutes(iam),
    ...keyRoutes,
  ];
  const listener = await listen(
    options.port ?? 0,
    grpcServer(broker, handlers),
    restListener(routes, faults, time.wall),
  );
  const tick = (): void => {
    advance();
    ticker = setTimeout(tick, Math.max(TICK_MS, broker.subscriptions.size * TICK_MS_EACH)).unref();
  };
  let ticker = setTimeout(tick, TICK_MS).unref();

  return {
    host: listener.host,
    url: `http://${listener.host}`,
    env: variablesFor(listener.host),
    faults,
    actAs: (member) => iam.actAs(member),
    permissionsUsed: () => iam.permissionsUsed(),
    setRegion: (region) => broker.regions.moveTo(region),
    setHarsh: (chosen) => harsh.choose(chosen),
    skip(ms) {
      advance();
      time.skip(ms);
      advance();
    },
    now: () => time.model(),
    incidents() {
      advance();
      return alerting.list();
    },
    exported: (name) => broker.subscriptions.find(name).exported,
    inventory() {
      advance();
      return {
        topics: broker.topics.snapshot(({ config }) => toJson(pubsubType("Topic"), config)),
        subscriptions: broker.subscriptions.snapshot(({ config }) => toJson(pubsubType("Subscription"), config)),
        snapshots: broker.snapshots.snapshot(({ config }) => ({ ...config, expireTime: undefined })),
        schemas: broker.schemas.snapshot((revisions) => ({
          ...revisions.find().schema,
          revisionCreateTime: undefined,
        })),
        iam: iam.snapshot(),
        customRoles: iam.customRoles.snapshot(),
        alertPolicies: monitoring.alertPolicies.snapshot(),
        channels: monitoring.channels.snapshot(),
        dashboards: monitoring.dashboards.snapshot(),
        buckets: buckets.stored.snapshot(({ settings }) => settings && { ...settings, timeCreated: undefined }),
        services: projects.services.snapshot(),
      };
    },
    async close() {
      clearTimeout(ticker);
      const closing = listener.close();
      for (const subscription of broker.subscriptions.values()) broker.removeSubscription(subscription);
      await closing;
    },
  };
}
