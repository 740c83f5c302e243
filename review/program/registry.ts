// Keeps what a program registers, and answers as a first preview would: what Google has yet to decide stays unknown.
import type { Json } from "../../model/fields";
import { digest } from "../../model/moves";
import { shortName, topicPath } from "../../model/paths";
import { idOf, inputsOf, TYPES } from "../../model/read/declared";
import { addressOfUrn, marked } from "../../model/read/pulumi-values";
import { numberOf, serviceAgent, storageAgent, type Declared } from "../../model/topology";
import { isUnknown, unknownFrom } from "../../model/unknown";
import { accountEmail } from "../../table/values/member";

/** A registration, out of Pulumi's protocol. */
export interface Registration {
  readonly type: string;
  readonly name: string;
  readonly parent: string;
  readonly provider: string;
  readonly inputs: Json;
  readonly custom: boolean;
  /** For a resource that is only read. */
  readonly id?: string;
  readonly protect?: boolean;
  readonly isRetained?: boolean;
  readonly aliases?: readonly string[];
  /** The URNs behind each input. */
  readonly dependencies?: ReadonlyMap<string, readonly string[]>;
}

/** Stands for one output of another stack. */
export const STACK_OUTPUT = "reliable-pubsub:index:StackOutput";

/** What programs most often take from a look-up or from a resource that they only read. */
const LOOKED_UP = ["id", "name", "email", "member", "uri", "url", "selfLink", "secretData"];

export class Registry {
  readonly declared: Declared[] = [];
  /** What the engine would refuse. */
  readonly errors: string[] = [];
  /** By URN: how a mark names the resource that a value comes from. */
  private readonly sources = new Map<string, string>();
  /** By a provider's URN. */
  private readonly projects = new Map<string, string>();

  /** `prefix` starts every URN. */
  constructor(
    private readonly prefix: string,
    private readonly project: string,
  ) {}

  register(request: Registration): { urn: string; id: string; outputs: Json } {
    const { type, name, parent, custom, dependencies } = request;
    const parentTypes = parent.split("::")[2]?.replace("pulumi:pulumi:Stack", "");
    const urn = `${this.prefix}${parentTypes ? `${parentTypes}$` : ""}${type}::${name}`;
    const source =
      type === STACK_OUTPUT
        ? `${name} of ${this.sources.get(parent)}`
        : `${type.split(":").at(-1)} ${request.id ?? name}`;
    if (this.sources.has(urn) && type !== STACK_OUTPUT) this.errors.push(`it declares ${source} twice`);
    this.sources.set(urn, source);

    const sourceOf = (key: string): string =>
      (dependencies?.get(key) ?? [])
        .map((each) => this.sources.get(each) ?? each)
        .sort()
        .join(", ") || `${name}.${key}`;
    const given = Object.fromEntries(
      Object.entries(request.inputs).map(([key, value]) => [key, marked(value, () => sourceOf(key))]),
    );
    if (type === "pulumi:providers:gcp" && typeof given.project === "string") this.projects.set(urn, given.project);
    const { protect = false, isRetained, aliases = [] } = request;
    const inputs = { project: this.projectOf(request.provider), name: madeUpName(request), ...given };
    const declared = {
      type,
      name,
      inputs,
      protect,
      isRetained,
      address: addressOfUrn(urn),
      aliases: aliases.map(addressOfUrn),
    };
    if (custom && request.id === undefined && !/^(pulumi|reliable-pubsub):/.test(type)) this.declared.push(declared);

    const known = outputsOf(declared, request.id);
    const id = request.id ?? (typeof known.id === "string" ? known.id : "");
    return { urn, id, outputs: { ...request.inputs, ...known } };
  }

  lookUp(token: string, args: Json, provider: string): Json {
    const isText = (value: unknown): value is string => typeof value === "string";
    const project = [args.project, args.projectId].find(isText) ?? this.projectOf(provider);
    const call = `${token.split(":").at(-1)}(${Object.values(args).filter(isText).join(", ")})`;
    const answers: Record<string, Json> = {
      "gcp:organizations/getProject:getProject": { projectId: project, number: numberOf(project) },
      "gcp:organizations/getClientConfig:getClientConfig": { project },
      "gcp:organizations/getIAMPolicy:getIAMPolicy": { policyData: JSON.stringify(args) },
      "gcp:pubsub/getTopic:getTopic": { id: topicPath(project, String(args.name)) },
      "gcp:storage/getProjectServiceAccount:getProjectServiceAccount": account(storageAgent(numberOf(project))),
    };
    return {
      ...Object.fromEntries(LOOKED_UP.map((key) => [key, unknownFrom(`${call}.${key}`)])),
      ...args,
      ...answers[token],
    };
  }

  /** A provider is referred to by its URN and its ID. */
  private projectOf(provider: string): string {
    return this.projects.get(provider.slice(0, provider.lastIndexOf("::"))) ?? this.project;
  }
}

/** The name of a resource that sets none. Pulumi adds a random suffix, and keeps the name that an alias had. */
function madeUpName({ type, name, aliases = [] }: Registration): string {
  return holdsMessages(type) ? `${aliases[0]?.split("::").at(-1) ?? name}-xxxxxxx` : name;
}

export function holdsMessages(type: string): boolean {
  return type === TYPES.topic || type === TYPES.subscription;
}

/** The outputs that can be told without Google. */
function outputsOf(declared: Declared, readId: string | undefined): Json {
  const { type, address } = declared;
  const { project, name, service, accountId } = inputsOf(declared);
  if (readId !== undefined) return type.startsWith("gcp:") ? { name: shortName(readId) } : {};
  if (type === "random:index/randomId:RandomId") return { hex: digest(address, 8) };
  if (type.endsWith(":ServiceIdentity") && service === "pubsub.googleapis.com")
    return { id: service, ...account(serviceAgent(numberOf(project))) };
  if (type === "gcp:serviceaccount/account:Account" && accountId && !isUnknown(`${accountId}${project}`))
    return account(`serviceAccount:${accountEmail(accountId, project)}`);
  // A look-up that waits for a resource is made only if that has an ID.
  if (type === TYPES.api) return { id: service };
  const id = idOf(declared);
  return id === undefined ? {} : { id, project, name: type.startsWith("gcp:monitoring") ? id : name };
}

function account(member: string): Json {
  const email = member.replace("serviceAccount:", "");
  return { member, email, emailAddress: email };
}
