import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { type Server as GrpcServer, ServerCredentials } from "@grpc/grpc-js";

/** No HTTP/1 method starts as the HTTP/2 preface does. */
const HTTP2_PREFACE = "PRI";

export interface Listener {
  readonly host: string;
  close(): Promise<void>;
}

/** Serves gRPC and REST on one loopback port, telling them apart by a connection's first bytes. */
export async function listen(port: number, grpc: GrpcServer, rest: RequestListener): Promise<Listener> {
  const injector = grpc.createConnectionInjector(ServerCredentials.createInsecure());
  // Idle connections stay open: closing one would race with a client's next request.
  const server = createServer({ keepAliveTimeout: 0 }, rest);
  const [serveHttp] = server.listeners("connection") as ((socket: Socket) => void)[];
  const sockets = new Set<Socket>();

  server.removeAllListeners("connection").on("connection", (socket: Socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => socket.destroy());
    socket.once("readable", function sniff() {
      const start = socket.read(HTTP2_PREFACE.length) as Buffer | null;
      if (!start) return void socket.once("readable", sniff);
      socket.unshift(start);
      if (start.toString() !== HTTP2_PREFACE) return serveHttp?.call(server, socket);
      // An HTTP/1 server's sockets stay half open, on which a dead client's streams would go on taking messages.
      socket.once("end", () => socket.destroy());
      injector.injectConnection(socket);
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening");

  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      grpc.forceShutdown();
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
