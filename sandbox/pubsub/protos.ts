import type { google } from "@google-cloud/pubsub/build/protos/protos";
import { fromProto3JSON, type JSONValue, toProto3JSON } from "proto3-json-serializer";
import { type INamespace, type Message, type Method, Root, Type } from "protobufjs";
import { demand, parsing } from "../errors";
import { camelCase, type Json } from "../resources";

export type { google };
export type Topic = google.pubsub.v1.ITopic & { name: string };
export type PubsubMessage = google.pubsub.v1.IPubsubMessage;
type Duration = google.protobuf.IDuration;

/** A subscription as a caller gives it. */
export type GivenSubscription = google.pubsub.v1.ISubscription & { name: string; topic: string };

/** A subscription as Google stores it, with its defaults filled in. */
export interface SubscriptionConfig extends GivenSubscription {
  ackDeadlineSeconds: number;
  messageRetentionDuration: Duration;
  retryPolicy?: { minimumBackoff: Duration; maximumBackoff: Duration } | null;
  deadLetterPolicy: { deadLetterTopic: string; maxDeliveryAttempts: number } | null;
  cloudStorageConfig: (google.pubsub.v1.ICloudStorageConfig & { bucket: string; maxDuration: Duration }) | null;
}

/** A message that Pub/Sub has accepted. */
export interface PublishedMessage extends PubsubMessage {
  messageId: string;
  publishTime: google.protobuf.ITimestamp;
}

export interface ReceivedMessage {
  readonly ackId: string;
  readonly message: PublishedMessage;
  readonly deliveryAttempt?: number;
}

export interface RpcMethod {
  readonly name: string;
  /** Its path over gRPC. */
  readonly path: string;
  readonly isStreaming: boolean;
  readonly requestType: Type;
  readonly responseType: Type;
  /** Its REST routes: a path for each HTTP verb, and under `body` the field that the body fills. */
  readonly http: Record<string, string>;
}

/** google-gax ships these descriptors, but its `exports` hides them. */
const fromGax = (file: string): Root =>
  Root.fromJSON(require(require.resolve("google-gax").replace(/index\.js$/, `../protos/${file}`)) as INamespace);

const pubsubRoot = Root.fromJSON(require("@google-cloud/pubsub/build/protos/protos.json") as INamespace);
export const rpcRoot = fromGax("status.json");

function httpOptionOf({ parsedOptions }: Method): Record<string, string> {
  const options = (parsedOptions ?? []) as Record<string, Record<string, string> | undefined>[];
  return options.map((option) => option["(google.api.http)"]).find(Boolean) ?? {};
}

/** Every method that pubsub.googleapis.com serves. */
export const methods: RpcMethod[] = [
  ...["Publisher", "Subscriber", "SchemaService"].map((name) => pubsubRoot.lookupService(`google.pubsub.v1.${name}`)),
  fromGax("iam_service.json").lookupService("google.iam.v1.IAMPolicy"),
].flatMap((service) =>
  service.methodsArray.map((method) => ({
    name: method.name,
    path: `/${service.fullName.slice(1)}/${method.name}`,
    isStreaming: method.responseStream ?? false,
    requestType: service.lookupType(method.requestType),
    responseType: service.lookupType(method.responseType),
    http: httpOptionOf(method),
  })),
);

export const pubsubType = (name: string): Type => pubsubRoot.lookupType(`google.pubsub.v1.${name}`);

/** The form that handlers work on: absent fields stay absent, enums are names, and bytes are buffers. */
export const toPlain = (type: Type, message: Message): Json => type.toObject(message, { longs: Number, enums: String });

/** Google's reading of JSON: either spelling of a field, no unknown ones, and a default value is an absent one. */
function canonical(type: Type, json: unknown): unknown {
  if (typeof json !== "object" || json === null || type.fullName.startsWith(".google.protobuf.")) return json;
  const result: Json = {};
  for (const [key, value] of Object.entries(json) as [string, unknown][]) {
    const field = type.fieldsArray.find(({ name }) => name === camelCase(key));
    demand(field, `Invalid JSON payload received. Unknown name "${key}" in ${type.name}.`);
    if (!value || (field.map && Object.keys(value).length === 0)) continue;
    field.resolve();
    const inner = field.resolvedType;
    if (!(inner instanceof Type) || field.map) result[field.name] = value;
    else
      result[field.name] = Array.isArray(value) ? value.map((item) => canonical(inner, item)) : canonical(inner, value);
  }
  return result;
}

export function fromJson(type: Type, json: Json): Json {
  return parsing("JSON payload", () => {
    const message = fromProto3JSON(type, canonical(type, json) as JSONValue);
    return message ? toPlain(type, message) : {};
  });
}

export function toJson(type: Type, plain: object): Json {
  return canonical(type, toProto3JSON(type.fromObject(plain))) as Json;
}

export function toMillis(duration: Duration): number {
  return Number(duration.seconds ?? 0) * 1000 + (duration.nanos ?? 0) / 1e6;
}

export function toTimestamp(ms: number): google.protobuf.ITimestamp {
  return { seconds: Math.floor(ms / 1000), nanos: Math.floor(ms % 1000) * 1e6 };
}
