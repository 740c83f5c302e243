// Reads a push, wrapped or unwrapped, whether or not a framework has read its body first.
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import * as names from "../attributes";
import { DELIVER_TO_PREFIX, type IncomingMessage } from "../attributes";

/** A request, as frameworks.ts takes it from each framework. */
export interface PushRequest {
  readonly method: string | undefined;
  readonly headers: IncomingHttpHeaders;
  /** Names and values in turn, in the case that they were sent in. */
  readonly rawHeaders: readonly string[];
  /** The body's stream if nobody has read from it, or else what the reader kept. It may throw a {@link Refusal}. */
  body(): { readonly stream: Readable } | { readonly kept: unknown };
}

export interface Push {
  readonly message: IncomingMessage;
  /** The subscription that sent it, if it says. */
  readonly subscription: unknown;
}

/** A push in the shape of a wrapped one, not yet checked. */
interface Envelope {
  readonly message?: Readonly<Record<string, unknown>> | null;
  readonly subscription?: unknown;
  readonly deliveryAttempt?: unknown;
}

const METADATA = "x-goog-pubsub-";
/** What HTTP, Google's front ends and proxies add. The rest of an unwrapped push's headers are its attributes. */
const TRANSPORT_HEADER = new RegExp(
  "^(.*authorization|accept(-.*)?|cookie|connection|content-length|expect|forwarded|from|function-execution-id|host|" +
    "keep-alive|te|traceparent|tracestate|transfer-encoding|upgrade|user-agent|via|(proxy|sec)-.*|" +
    "x-(appengine|cloud|envoy|forwarded|goog|google|real|serverless)-.*)$",
  "i",
);
/** A header's name may lose its case on the way, so each attribute that the client names gets it back. */
const OUR_NAMES = new Map(
  Object.values(names)
    .flatMap((each): unknown[] => (typeof each === "object" ? Object.values(each) : [each]))
    .filter((name) => typeof name === "string")
    .map((name) => [name.toLowerCase(), name]),
);
const DELIVER_TO = new RegExp(`^${DELIVER_TO_PREFIX}`, "i");

/** Throws a {@link Refusal} for a request that is too large, or is no push. */
export async function readPush(request: PushRequest, maxBytes: number): Promise<Push> {
  const body = await bodyOf(request, maxBytes);
  if (request.headers[`${METADATA}message-id`]) return checked(fromHeaders(request), bytesOf(request, body));
  const envelope = (Buffer.isBuffer(body) ? parsed(body) : body) as Envelope | null | undefined;
  const data = envelope?.message?.data ?? "";
  if (typeof data !== "string" || /[^\w+/=-]/.test(data)) throw malformed("its data is not base64");
  return checked(envelope ?? {}, Buffer.from(data, "base64"));
}

/** The bytes, or what a parser has made of them. */
async function bodyOf(request: PushRequest, maxBytes: number): Promise<unknown> {
  const tooLarge = (): Refusal => new Refusal(413, `It is larger than maxBodyBytes (${maxBytes}).`);
  if (Number(request.headers["content-length"]) > maxBytes) throw tooLarge();
  const source = request.body();
  if ("kept" in source) {
    const body = typeof source.kept === "string" ? Buffer.from(source.kept) : source.kept;
    // A parsed body is measured again only if no header gave its size.
    const measured = Buffer.isBuffer(body) ? body : request.headers["content-length"] ? "" : JSON.stringify(body ?? "");
    if (Buffer.byteLength(measured) > maxBytes) throw tooLarge();
    return body;
  }
  const chunks: Buffer[] = [];
  let bytes = 0;
  // Past the limit it reads on and keeps nothing, since a caller that is cut off never sees the status.
  await new Promise((resolve, reject) => {
    source.stream.on("data", (chunk: Buffer) => {
      if ((bytes += chunk.length) <= maxBytes) chunks.push(chunk);
      else if (bytes - chunk.length <= maxBytes) reject(tooLarge());
    });
    finished(source.stream).then(resolve, () => reject(malformed("it ended early")));
  });
  return Buffer.concat(chunks);
}

function bytesOf({ headers }: PushRequest, body: unknown): Buffer {
  if (Buffer.isBuffer(body)) return body;
  if (headers["content-length"] === "0") return Buffer.alloc(0);
  if (body !== undefined && headers["content-type"]?.includes("json")) return Buffer.from(JSON.stringify(body));
  throw new Refusal(400, "A middleware has read its body and kept no bytes. Mount pushHandler ahead of it.");
}

function parsed(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    throw malformed("its body is not JSON");
  }
}

function fromHeaders({ headers, rawHeaders }: PushRequest): Envelope {
  // Node reads a header's bytes as Latin-1.
  const text = (value: unknown): string => Buffer.from(String(value), "latin1").toString();
  const metadata = (name: string): string | undefined => headers[METADATA + name] && text(headers[METADATA + name]);
  const attributes = rawHeaders.flatMap((name, index) => {
    if (index % 2 === 1 || TRANSPORT_HEADER.test(name)) return [];
    const restored = OUR_NAMES.get(name.toLowerCase()) ?? name.replace(DELIVER_TO, DELIVER_TO_PREFIX);
    return [[restored, text(rawHeaders[index + 1])] as const];
  });
  return {
    subscription: metadata("subscription-name"),
    deliveryAttempt: Number(metadata("delivery-attempt") ?? 0),
    message: {
      messageId: metadata("message-id"),
      publishTime: metadata("publish-time"),
      orderingKey: metadata("ordering-key"),
      attributes: Object.fromEntries(attributes),
    },
  };
}

function checked({ message, subscription, deliveryAttempt: attempt }: Envelope, data: Buffer): Push {
  const id = message?.messageId ?? message?.message_id;
  if (!message || typeof id !== "string" || !id) throw malformed("it has no message ID");
  const attributes = message.attributes ?? {};
  const orderingKey = message.orderingKey ?? "";
  const deliveryAttempt = attempt ?? 0;
  const isMap = typeof attributes === "object" && !Array.isArray(attributes);
  if (!isMap || Object.values(attributes).some((value) => typeof value !== "string")) {
    throw malformed("its attributes are not a map of strings");
  }
  if (typeof orderingKey !== "string") throw malformed("its ordering key is not a string");
  if (typeof deliveryAttempt !== "number" || !Number.isInteger(deliveryAttempt) || deliveryAttempt < 0) {
    throw malformed("its delivery attempt is not a whole number");
  }
  const time = message.publishTime ?? message.publish_time ?? new Date().toISOString();
  const publishTime = new Date(typeof time === "string" ? time : NaN);
  if (Number.isNaN(+publishTime)) throw malformed("its publish time is not a time");
  return {
    subscription,
    message: {
      id,
      data,
      attributes: attributes as Record<string, string>,
      orderingKey: orderingKey || undefined,
      publishTime,
      deliveryAttempt,
    },
  };
}

function malformed(why: string): Refusal {
  return new Refusal(400, `It is not a push from Pub/Sub: ${why}. An unwrapped push must have its metadata written.`);
}

/** A request that must not reach the handler. Its message is sent to the caller, so it holds no secret. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly status: 400 | 401 | 403 | 405 | 413 | 500,
    message: string,
  ) {
    super(message);
  }
}
