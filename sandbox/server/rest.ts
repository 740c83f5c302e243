import type { IncomingHttpHeaders, IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { finished } from "node:stream";
import { ApiError, demand, parsing, unimplemented } from "../errors";
import type { FaultInjector } from "../faults";
import type { Json } from "../resources";

const MAX_BODY_BYTES = 64 * 2 ** 20;

export interface Caller {
  /** The host that the call names. */
  readonly host: string;
  /** Whether the caller has hung up. */
  readonly isGone: () => boolean;
  /** Calls `listener` once the reply has been sent, or the caller has gone. */
  readonly onceOver: (listener: () => void) => void;
}

export interface RestRequest {
  /** The first variable of the path. */
  readonly name: string;
  readonly params: Record<string, string>;
  readonly query: Record<string, string>;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly bytes: Buffer;
  /** The JSON body; empty for an upload. */
  readonly body: Json;
  readonly caller: Caller;
}

/** A reply that is not JSON. */
export class Media {
  constructor(
    readonly bytes: Buffer,
    readonly headers: Record<string, string>,
  ) {}
}

export interface Route {
  readonly call: string;
  readonly pattern: RegExp;
  readonly variables: string[];
  readonly handle: (request: RestRequest) => unknown;
}

/** A route from a method and a path template in Google's notation: `GET /v1/{name=projects/*}`. */
export function route(call: string, template: string, handle: Route["handle"]): Route {
  const variables: string[] = [];
  const source = template.replace(/\{([\w.]+)(?:=([^}]+))?\}/g, (_, variable: string, shape: string = "*") => {
    variables.push(variable);
    return `(${shape.replace(/\*+/g, (stars) => (stars === "*" ? "[^/:]+" : ".+"))})`;
  });
  return { call, pattern: new RegExp(`^${source}/?$`), variables, handle };
}

export function parseJson(bytes: Buffer): Json {
  const json: unknown = bytes.length > 0 ? parsing("JSON payload", () => JSON.parse(bytes.toString())) : null;
  demand(typeof json === "object" && !Array.isArray(json), "Invalid JSON payload: expected an object.");
  return (json ?? {}) as Json;
}

async function readBody(incoming: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  demand(size <= MAX_BODY_BYTES, `The sandbox takes requests of at most ${MAX_BODY_BYTES} bytes.`);
  return Buffer.concat(chunks);
}

async function dispatch(
  routes: Route[],
  faults: FaultInjector,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): Promise<unknown> {
  const bytes = await readBody(incoming);
  const url = parsing("URL", () => new URL(`http://sandbox${incoming.url}`));
  const line = `${incoming.method} ${url.pathname}`;
  const found = routes.find(({ pattern }) => pattern.test(line));
  if (!found) throw unimplemented(line);
  const values = parsing("URL", () => (found.pattern.exec(line) ?? []).slice(1).map(decodeURIComponent));
  const request: RestRequest = {
    name: values[0] ?? "",
    params: Object.fromEntries(found.variables.map((variable, index) => [variable, values[index] ?? ""])),
    query: Object.fromEntries(url.searchParams),
    url,
    headers: incoming.headers,
    bytes,
    body: url.pathname.startsWith("/upload/") ? {} : parseJson(bytes),
    caller: {
      host: incoming.headers.host ?? "",
      isGone: () => incoming.socket.destroyed,
      onceOver: (listener) => finished(outgoing, listener),
    },
  };
  const call = { name: found.call, resource: request.name, request: { ...request.query, ...request.body } };
  return faults.run(call, () => found.handle(request));
}

function errorBody({ httpStatus, message, status, ackFailures }: ApiError): Json {
  const details = ackFailures && [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", metadata: ackFailures }];
  return { error: { code: httpStatus, message, status, details } };
}

export function restListener(routes: Route[], faults: FaultInjector, wall: () => number): RequestListener {
  return (incoming, outgoing) => {
    outgoing.setHeader("date", new Date(wall()).toUTCString());
    const sendJson = (status: number, json: unknown): void =>
      void outgoing.writeHead(status, { "content-type": "application/json; charset=UTF-8" }).end(JSON.stringify(json));
    dispatch(routes, faults, incoming, outgoing)
      .then((reply) => {
        if (reply instanceof Media) outgoing.writeHead(200, reply.headers).end(reply.bytes);
        else sendJson(200, reply ?? {});
      })
      .catch((cause: unknown) => {
        const error = ApiError.from(cause);
        sendJson(error.httpStatus, errorBody(error));
      });
  };
}
