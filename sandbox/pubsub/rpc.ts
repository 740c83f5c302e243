import type { Type } from "protobufjs";
import { unimplemented } from "../errors";
import type { Json } from "../resources";
import { type Caller, type RestRequest, type Route, route } from "../server/rest";
import { fromJson, methods, toJson } from "./protos";

/** Pub/Sub's unary methods by name. One handler serves gRPC and REST. */
export type Handlers = Record<string, (request: never, caller: Caller) => object | void | Promise<object>>;

export async function invoke(handlers: Handlers, name: string, request: Json, caller: Caller): Promise<object> {
  const handler = handlers[name];
  if (!handler) throw unimplemented(name);
  // Each handler declares its own request, which the protos have decoded.
  return (await handler(request as never, caller)) ?? {};
}

/** Joins body, query and path into the request message, as Google's HTTP mapping does. */
function requestOf(type: Type, bodyField: string | undefined, { body, query, params }: RestRequest): Json {
  const json: Json = bodyField && bodyField !== "*" ? { [bodyField]: body } : { ...body };
  for (const [key, value] of Object.entries(query)) if (Object.hasOwn(type.fields, key)) json[key] = value;
  for (const [path, value] of Object.entries(params)) {
    const [outer = "", inner] = path.split(".");
    json[outer] = inner ? { ...(json[outer] as Json), [inner]: value } : value;
  }
  return fromJson(type, json);
}

/** The REST routes that the protos declare. */
export function pubsubRoutes(handlers: Handlers): Route[] {
  return methods.flatMap((method) => {
    const { body, ...binding } = method.http;
    return Object.entries(binding).map(([verb, path]) => {
      // The IAM proto is shared by all of Google's APIs; Pub/Sub narrows its paths, and reads policies by GET.
      const verbs = method.name === "GetIamPolicy" ? "(?:GET|POST)" : verb.toUpperCase();
      const template = path.replace("**", "projects/*/(?:topics|subscriptions|snapshots|schemas)/*");
      return route(method.name, `${verbs} ${template}`, async (request) => {
        const reply = await invoke(handlers, method.name, requestOf(method.requestType, body, request), request.caller);
        return toJson(method.responseType, reply);
      });
    });
  });
}
