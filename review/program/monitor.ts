// Serves the part of Pulumi's engine protocol that a program talks to.
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { EngineService } from "@pulumi/pulumi/proto/engine_grpc_pb";
import * as engine from "@pulumi/pulumi/proto/engine_pb";
import { CallResponse, InvokeResponse } from "@pulumi/pulumi/proto/provider_pb";
import { ResourceMonitorService } from "@pulumi/pulumi/proto/resource_grpc_pb";
import * as resource from "@pulumi/pulumi/proto/resource_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { Struct } from "google-protobuf/google/protobuf/struct_pb";
import type { Json } from "../../model/fields";
import { marked } from "../../model/read/pulumi-values";
import { SECRET } from "../../model/unknown";
import { holdsMessages, type Registration, type Registry } from "./registry";

export interface Monitor {
  readonly address: string;
  /** What the program asked for that only a real engine can do. */
  readonly unseen: ReadonlySet<string>;
  readonly errors: readonly string[];
  close(): void;
}

/** Without `aliasSpecs`, the program works out each alias's whole URN itself. */
const UNSUPPORTED = ["aliasSpecs", "outputValues", "resourceReferences"];
const TRANSFORMS = "what its `transforms` change, since only a real engine runs them (`transformations` are seen)";

const struct = (json: Json): Struct => Struct.fromJavaScript(json as never);

export async function startMonitor(registry: Registry): Promise<Monitor> {
  const unseen = new Set<string>();
  const errors: string[] = [];
  const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
  const serve = (service: object, methods: Record<string, (request: never) => unknown>): void => {
    const handlers = Object.entries(methods).map(([name, answer]) => {
      const handler: grpc.handleUnaryCall<unknown, unknown> = ({ request }, reply) =>
        reply(null, answer(request as never));
      return [name, handler] as const;
    });
    server.addService(service as grpc.ServiceDefinition, Object.fromEntries(handlers));
  };

  serve(ResourceMonitorService, {
    supportsFeature: (request: resource.SupportsFeatureRequest) =>
      new resource.SupportsFeatureResponse().setHassupport(!UNSUPPORTED.includes(request.getId())),
    registerResource(request: resource.RegisterResourceRequest) {
      if (request.getTransformsList().length > 0) unseen.add(TRANSFORMS);
      if (request.getRemote())
        unseen.add(`what the component ${request.getType()} declares, since it runs in a plugin`);
      const inputs = request.getObject()?.toJavaScript() ?? {};
      const doubt = holdsMessages(request.getType()) && whyMayBeReplaced(request, inputs);
      if (doubt) unseen.add(`whether ${request.getName()} is replaced, since ${doubt}`);
      const dependencies = new Map<string, string[]>();
      request.getPropertydependenciesMap().forEach((urns, key) => dependencies.set(key, urns.getUrnsList()));
      const { urn, id, outputs } = registry.register({
        ...identityIn(request),
        inputs,
        custom: request.getCustom(),
        protect: request.getProtect(),
        isRetained: request.getRetainondelete(),
        aliases: request.getAliasurnsList(),
        dependencies,
      });
      return new resource.RegisterResourceResponse().setUrn(urn).setId(id).setObject(struct(outputs));
    },
    readResource(request: resource.ReadResourceRequest) {
      const inputs = request.getProperties()?.toJavaScript() ?? {};
      const { urn, outputs } = registry.register({ ...identityIn(request), inputs, custom: true, id: request.getId() });
      return new resource.ReadResourceResponse().setUrn(urn).setProperties(struct(outputs));
    },
    invoke(request: resource.ResourceInvokeRequest) {
      const answer = registry.lookUp(request.getTok(), request.getArgs()?.toJavaScript() ?? {}, request.getProvider());
      return new InvokeResponse().setReturn(struct(answer));
    },
    registerStackTransform() {
      unseen.add(TRANSFORMS);
      return new Empty();
    },
    call: () => new CallResponse(),
    registerPackage: () => new resource.RegisterPackageResponse(),
    ...Object.fromEntries(
      ["registerResourceOutputs", "registerStackInvokeTransform", "registerResourceHook", "registerErrorHook"].map(
        (name) => [name, () => new Empty()],
      ),
    ),
  });
  serve(EngineService, {
    log(request: engine.LogRequest) {
      if (request.getSeverity() === engine.LogSeverity.ERROR) errors.push(request.getMessage());
      return new Empty();
    },
    setRootResource: () => new engine.SetRootResourceResponse(),
    requirePulumiVersion: () => new engine.RequirePulumiVersionResponse(),
  });

  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  return { address: `127.0.0.1:${port}`, unseen, errors, close: () => server.forceShutdown() };
}

/** Why the engine may replace a resource that looks the same here. */
function whyMayBeReplaced(request: resource.RegisterResourceRequest, inputs: Json): string | undefined {
  const secret = ["name", "topic", "filter"].find((key) => String(marked(inputs[key], String)).includes(SECRET));
  const option = Object.entries({
    replaceOnChanges: request.getReplaceonchangesList().length > 0,
    replaceWith: request.getReplaceWithList().length > 0,
    replacementTrigger: request.getReplacementTrigger()?.toJavaScript(),
  }).find(([, isSet]) => isSet)?.[0];
  return secret ? `its ${secret} is a secret` : option && `it has \`${option}\``;
}

function identityIn(
  request: resource.RegisterResourceRequest | resource.ReadResourceRequest,
): Pick<Registration, "type" | "name" | "parent" | "provider"> {
  return {
    type: request.getType(),
    name: request.getName(),
    parent: request.getParent(),
    provider: request.getProvider(),
  };
}
