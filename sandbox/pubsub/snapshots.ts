import { ApiError, demand } from "../errors";
import { checkLabels, page, type PageRequest, projectOf } from "../resources";
import { MINUTE } from "../timeline";
import type { Stored } from "./backlog";
import type { Broker, Snapshot, SnapshotConfig } from "./broker";
import { checkName } from "./limits";
import { type Mask, updated } from "./masks";
import { type google, toMillis, toTimestamp } from "./protos";
import { merged } from "./retention";
import type { Handlers } from "./rpc";
import type { Subscription } from "./subscription";

type SeekRequest = { subscription: string; snapshot?: string; time?: google.protobuf.ITimestamp };

const MAX_LIFE_MS = 7 * 24 * 60 * MINUTE;
const MIN_LIFE_MS = 60 * MINUTE;

const cannot = (why: string): ApiError => new ApiError("FAILED_PRECONDITION", why);

function heldFor(subscription: Subscription, { topic, hold, isOrdered }: Snapshot): Stored[] {
  if (topic !== subscription.topic) throw cannot("The subscription and the snapshot must have the same topic.");
  if (subscription.config.enableMessageOrdering && !isOrdered) {
    throw cannot("A subscription with ordering cannot seek to the snapshot of one without.");
  }
  return topic.retained.heldBy(hold);
}

function retainedSince(subscription: Subscription, time: google.protobuf.ITimestamp): Stored[] {
  const { topic, retainedAcks } = subscription;
  const all = merged(subscription.unacked(), topic.retained.heldBy(topic.hold, retainedAcks));
  return all.filter(({ message }) => toMillis(message.publishTime) >= toMillis(time));
}

/** Snapshots, and seeking to one or to a time. */
export function snapshotHandlers(broker: Broker): Handlers {
  const { iam, time } = broker;

  return {
    CreateSnapshot(request: { name?: string; subscription: string; labels?: Record<string, string> }) {
      const source = broker.attached(request.subscription, "consume");
      const name = request.name || broker.freeName(source.name, "snapshots");
      checkName("snapshots", name);
      checkLabels(request.labels);
      iam.authorize("pubsub.snapshots.create", `projects/${projectOf(name)}`);
      const { topic } = source;
      if (!broker.isCurrent(topic)) throw cannot("The subscription's topic has been deleted.");
      const backlog = source.unacked();
      const now = time.model();
      const life = MAX_LIFE_MS - (now - (backlog[0]?.storedAt ?? now));
      if (life < MIN_LIFE_MS) throw cannot("The backlog is too old: the snapshot would expire in less than an hour.");

      broker.demandRoomForSnapshot(name);
      const { labels } = request;
      const config = { name, labels, topic: topic.config.name, expireTime: toTimestamp(time.wall() + life) };
      const isOrdered = Boolean(source.config.enableMessageOrdering);
      const hold = topic.retained.hold(backlog);
      broker.snapshots.set(name, { config, topic, hold, isOrdered, expiresAt: now + life });
      return config;
    },
    GetSnapshot: ({ snapshot }: { snapshot: string }) => broker.snapshot(snapshot, "get").config,
    UpdateSnapshot(request: Mask & { snapshot?: SnapshotConfig }) {
      const stored = broker.snapshot(request.snapshot?.name, "update");
      const config = updated("Snapshot", stored.config, request.snapshot, request);
      checkLabels(config.labels);
      stored.config = config;
      return config;
    },
    DeleteSnapshot: ({ snapshot }: { snapshot: string }) => broker.removeSnapshot(broker.snapshot(snapshot, "delete")),
    ListSnapshots(request: PageRequest & { project: string }) {
      iam.authorize("pubsub.snapshots.list", request.project);
      broker.advance();
      const configs = broker.snapshots.under(request.project).map(([name, { config }]) => [name, config] as const);
      return page("snapshots", configs, request);
    },
    ListTopicSnapshots(request: PageRequest & { topic: string }) {
      const topic = broker.topic(request.topic, "get");
      broker.advance();
      const own = [...broker.snapshots].filter(([, snapshot]) => snapshot.topic === topic);
      const names = own.map(([name]) => [name, name] as const);
      return page("snapshots", names, request);
    },
    Seek(request: SeekRequest) {
      const subscription = broker.attached(request.subscription, "consume");
      demand(!request.snapshot !== !request.time, "A seek needs either a time or a snapshot.");
      subscription.topic.retained.trim(time.model());
      subscription.seek(
        request.time
          ? retainedSince(subscription, request.time)
          : heldFor(subscription, broker.snapshot(request.snapshot, "seek")),
      );
    },
  };
}
