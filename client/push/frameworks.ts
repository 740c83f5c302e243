// The push handler in the shape that each framework wants. Each describes the little that it uses of its framework.
import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import type { Answer } from "./receiver";
import { Refusal, type PushRequest } from "./request";

/** What a framework's parser leaves on its request. */
interface Parsed {
  readonly body?: unknown;
  readonly rawBody?: unknown;
}

interface FastifyRequest extends Parsed {
  readonly raw: IncomingMessage;
}

interface FastifyReply {
  code(status: number): { headers(values: object): { send(text?: string): unknown } };
}

interface FastifyInstance {
  removeAllContentTypeParsers(): unknown;
  addContentTypeParser(
    type: string,
    parser: (request: unknown, body: unknown, done: (error: null) => void) => void,
  ): unknown;
  post(path: string, handler: (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>): unknown;
}

interface KoaContext {
  readonly req: IncomingMessage;
  readonly request: object;
  status: number;
  body: unknown;
  set(headers: Record<string, string>): void;
}

export interface Shapes {
  /** For Hono, and whatever else speaks `Request` and `Response`. */
  fetch(this: void, request: Request): Promise<Response>;
  /** A plugin of Fastify: `app.register(listener.fastify, { prefix: "/push" })`. */
  fastify(this: void, app: object): Promise<void>;
  /** A middleware of Koa, ahead of its body parser. */
  koa(this: void, context: KoaContext): Promise<void>;
  /** For the Functions Framework's `cloudEvent`, behind Eventarc. It rejects for an event that must come again. */
  cloudEvent(this: void, event: { readonly data?: unknown }): Promise<void>;
}

export type NodeListener = (request: IncomingMessage, response: ServerResponse) => void;

const MOUNTS =
  "With Fastify, write app.register(listener.fastify). With Koa, use listener.koa. In a cloudEvent function, use listener.cloudEvent.";

export function shapesOf(
  answer: (request: PushRequest) => Promise<Answer>,
  settings: { readonly strictOrder: boolean; readonly verify: unknown },
): { listener: NodeListener; shapes: Shapes } {
  const answerFastify = async (reply: FastifyReply, request: PushRequest): Promise<unknown> => {
    const result = await answer(request);
    return reply.code(result.status).headers(headersOf(result)).send(result.text);
  };
  const wrongMount = (): never => {
    throw new Refusal(500, `The listener is mounted as it would be in Express. ${MOUNTS}`);
  };

  const listener: NodeListener = (request, response) => {
    if (typeof response?.writeHead !== "function") {
      if (!("raw" in request)) throw new TypeError(`The listener takes Node's request and response. ${MOUNTS}`);
      // Fastify calls a route's handler with its own request and reply.
      return void answerFastify(response as object as FastifyReply, {
        ...fromNode(request.raw as IncomingMessage, {}),
        body: wrongMount,
      });
    }
    void answer(fromNode(request, request as Parsed)).then((result) => {
      if (!response.headersSent) response.writeHead(result.status, headersOf(result)).end(result.text);
    });
  };

  const shapes: Shapes = {
    async fetch(request) {
      const headers = Object.fromEntries(request.headers);
      const body = (): { stream: Readable } => {
        if (request.bodyUsed)
          throw new Refusal(500, "A middleware has read its body. Give listener.fetch a clone of the request.");
        return { stream: Readable.from(request.body ?? [], { objectMode: false }) };
      };
      const result = await answer({
        method: request.method,
        headers,
        rawHeaders: Object.entries(headers).flat(),
        body,
      });
      return new Response(result.text, { status: result.status, headers: headersOf(result) });
    },
    async fastify(given) {
      if ("raw" in given) throw new TypeError("listener.fastify is a plugin. Write app.register(listener.fastify).");
      const app = given as FastifyInstance;
      // Within this plugin the body is left unread, so neither Fastify's limit of 1 MB nor its parsers apply.
      app.removeAllContentTypeParsers();
      app.addContentTypeParser("*", (_request, _body, done) => done(null));
      app.post("/", (request, reply) => answerFastify(reply, fromNode(request.raw, request)));
    },
    async koa(context) {
      const result = await answer(fromNode(context.req, context.request));
      context.set(headersOf(result));
      context.body = result.text;
      context.status = result.status;
    },
    async cloudEvent({ data }) {
      if (settings.verify)
        throw new TypeError("A CloudEvent has no token. Set verify: false, and keep the function private.");
      // The framework makes a CloudEvent of a plain push too, and leaves its ordering key out.
      const { message } = Object(data) as { message?: object };
      if (settings.strictOrder && message && "@type" in message) {
        throw new TypeError(
          'The framework has dropped this push\'s ordering key. Mount the listener with http("name", listener).',
        );
      }
      const result = await answer({ method: "POST", headers: {}, rawHeaders: [], body: () => ({ kept: data }) });
      if (result.status !== 204) throw new Error(result.text);
    },
  };
  return { listener, shapes };
}

function fromNode(request: IncomingMessage, parsed: Parsed): PushRequest {
  const { method, headers, rawHeaders } = request;
  const body = (): ReturnType<PushRequest["body"]> => {
    // What is left of a stream that a middleware has begun to read is not the body.
    if (!request.readableEnded && !request.readableDidRead) return { stream: request };
    const kept = parsed.rawBody ?? parsed.body;
    if (kept !== undefined || headers["content-length"] === "0") return { kept };
    throw new Refusal(
      400,
      `A middleware has read its body and kept no bytes. Mount pushHandler ahead of it. ${MOUNTS}`,
    );
  };
  return { method, headers, rawHeaders, body };
}

function headersOf({ status, text }: Answer): Record<string, string> {
  return {
    ...(text && { "content-type": "text/plain; charset=utf-8" }),
    ...(status === 401 && { "www-authenticate": "Bearer" }),
    ...(status === 405 && { allow: "POST" }),
  };
}
