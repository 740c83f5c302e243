import * as grpc from "@grpc/grpc-js";
import type { Type } from "protobufjs";
import { ApiError } from "../errors";
import type { Call } from "../faults";
import type { Broker } from "../pubsub/broker";
import { methods, rpcRoot, toPlain } from "../pubsub/protos";
import { type Handlers, invoke } from "../pubsub/rpc";
import { PullStream, type Wire } from "../pubsub/stream";
import type { Json } from "../resources";
import type { Caller } from "./rest";

/** Above Pub/Sub's own limit, so that an oversized publish gets Pub/Sub's error and not the transport's. */
const MAX_RECEIVED_BYTES = 64 * 2 ** 20;

const RESOURCE_FIELDS = ["name", "subscription", "topic", "snapshot", "resource", "project", "parent"];

const encode = (type: Type, plain: object): Buffer => type.encode(type.fromObject(plain)).finish() as Buffer;

function toStatus(cause: unknown): Partial<grpc.StatusObject> {
  const { status, message, ackFailures } = ApiError.from(cause);
  const code = grpc.status[status];
  const metadata = new grpc.Metadata();
  if (ackFailures) {
    const info = { reason: "EXACTLY_ONCE_ACKID_FAILURE", domain: "pubsub.googleapis.com", metadata: ackFailures };
    const value = encode(rpcRoot.lookupType("google.rpc.ErrorInfo"), info);
    const details = [{ type_url: "type.googleapis.com/google.rpc.ErrorInfo", value }];
    metadata.set(
      "grpc-status-details-bin",
      encode(rpcRoot.lookupType("google.rpc.Status"), { code, message, details }),
    );
  }
  return { code, details: message, metadata };
}

function callOf(name: string, request: Json): Call {
  const target = RESOURCE_FIELDS.map((field) => request[field]).find(Boolean);
  // An update carries the whole resource, where other calls carry its name.
  const resource = typeof target === "object" && target && "name" in target ? target.name : target;
  return { name, request, resource: typeof resource === "string" ? resource : "" };
}

function serveStream(broker: Broker, call: grpc.ServerDuplexStream<Json, object>): void {
  let stream: PullStream | undefined;
  let isOver = false;
  const wire: Wire = {
    send: (response) => void call.write(response),
    isCongested: () => call.writableNeedDrain,
    fail: (reason) => finish(() => call.emit("error", toStatus(reason))),
  };
  const finish = (tellClient?: () => void): void => {
    stream?.close();
    if (!isOver) tellClient?.();
    isOver = true;
  };
  const handle = async (request: Json): Promise<void> => {
    if (isOver) return;
    if (stream) return stream.handle(request);
    await broker.faults.run(callOf("StreamingPull", request), () => {
      if (!isOver) stream = new PullStream(broker, request, call.getHost(), wire);
    });
  };
  // Requests wait in line, because a hook or a fault can hold the first one back.
  let turn = Promise.resolve();
  const inTurn = (step: () => Promise<void> | void): void => {
    turn = turn.then(step).catch((cause: unknown) => wire.fail(ApiError.from(cause)));
  };
  call.on("data", (request: Json) => inTurn(() => handle(request)));
  call.on("end", () => inTurn(() => finish(() => call.end())));
  call.on("cancelled", () => finish());
  call.on("drain", () => {
    if (!isOver) stream?.fill();
  });
}

/** Pub/Sub's gRPC services, straight from the protos. */
export function grpcServer(broker: Broker, handlers: Handlers): grpc.Server {
  const server = new grpc.Server({ "grpc.max_receive_message_length": MAX_RECEIVED_BYTES, "grpc.enable_channelz": 0 });
  for (const { name, path, isStreaming, requestType, responseType } of methods) {
    const unary: grpc.handleUnaryCall<Json, object> = (call, reply) => {
      const caller: Caller = {
        host: call.getHost(),
        isGone: () => call.cancelled,
        // gRPC says "cancelled" at the end of every call.
        onceOver: (listener) => (call.cancelled ? listener() : call.once("cancelled", listener)),
      };
      broker.faults
        .run(callOf(name, call.request), () => invoke(handlers, name, call.request, caller))
        .then(
          (response) => reply(null, response),
          (cause: unknown) => reply(toStatus(cause)),
        );
    };
    const streaming: grpc.handleBidiStreamingCall<Json, object> = (call) => serveStream(broker, call);
    server.register<Json, object>(
      path,
      isStreaming ? streaming : unary,
      (response) => encode(responseType, response),
      (bytes) => toPlain(requestType, requestType.decode(bytes)),
      isStreaming ? "bidi" : "unary",
    );
  }
  return server;
}
