// The console: one page on loopback, and a second face of operations/ beside cli/.
import { randomBytes, timingSafeEqual, hash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { messageOf, UsageError } from "../text/errors";
import { createApi, Forbidden } from "./api";
import { Incidents } from "./incidents";
import type { ConsoleOptions } from "./options";

export type { ConsoleOptions };

export interface RunningConsole {
  /** It carries this run's token. */
  readonly url: string;
  /** Stops what is running as Ctrl+C would, and waits until its messages are handed back. */
  close(): Promise<void>;
}

interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string | Buffer;
}

const MAX_REQUEST_BYTES = 20_000_000;
const PUBLIC = join(dirname(require.resolve("reliable-pubsub/package.json")), "dist/console/public");
const FILES: Record<string, [file: string, type: string]> = {
  "/": ["index.html", "text/html"],
  "/main.js": ["main.js", "text/javascript"],
  "/main.css": ["main.css", "text/css"],
  "/icon.svg": ["icon.svg", "image/svg+xml"],
};
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

const asJson = (status: number, value: unknown): Reply => ({
  status,
  type: "application/json",
  body: JSON.stringify(value ?? null),
});
const refusal = (status: number, error: string): Reply => asJson(status, { error });

export async function startConsole(options: ConsoleOptions): Promise<RunningConsole> {
  const token = randomBytes(24).toString("base64url");
  const incidents = new Incidents(options);
  const endpoints = new Map(Object.entries(createApi(options, incidents)));
  const digest = (text = ""): Buffer => hash("sha256", text, "buffer");

  async function answer(request: IncomingMessage): Promise<Reply> {
    const { host = "", origin, authorization, "content-length": length } = request.headers;
    // Any site can make its own name lead to loopback, and any page can post here.
    if (![`127.0.0.1:${port}`, `localhost:${port}`].includes(host))
      return refusal(403, "The console answers only on loopback.");
    if (origin !== undefined && origin !== `http://${host}`)
      return refusal(403, "The console answers only its own page.");
    const [path = ""] = (request.url ?? "").split("?");
    const file = request.method === "GET" && Object.hasOwn(FILES, path) && FILES[path];
    if (file) return { status: 200, type: file[1], body: readFileSync(join(PUBLIC, file[0])) };

    if (!timingSafeEqual(digest(authorization), digest(`Bearer ${token}`)))
      return refusal(
        401,
        "This address has no token, or that of an earlier run. Open the one that the command printed.",
      );
    const endpoint = request.method === "POST" && endpoints.get(path.replace("/api/", ""));
    if (!endpoint) return refusal(404, "There is nothing here.");
    if (!(Number(length) <= MAX_REQUEST_BYTES))
      return refusal(413, `A request may have ${MAX_REQUEST_BYTES / 1e6} MB.`);
    return asJson(200, await endpoint.run(await json(request)));
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch(failure)
      .then(({ status, type, body }) =>
        response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body),
      );
  });
  await once(server.listen(options.port ?? 0, "127.0.0.1"), "listening").catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? new Error(`port ${options.port} is in use; stop what holds it, or use --port`)
      : error;
  });
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://127.0.0.1:${port}/?token=${token}`,
    async close() {
      server.close().closeAllConnections();
      await incidents.close();
    },
  };
}

function failure(error: unknown): Reply {
  if (error instanceof z.ZodError) return refusal(400, z.prettifyError(error));
  if (error instanceof Forbidden) return refusal(403, error.message);
  return refusal(error instanceof UsageError || error instanceof SyntaxError ? 400 : 502, messageOf(error));
}
