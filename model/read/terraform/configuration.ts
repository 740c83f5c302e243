// Follows an expression's references through variables, module outputs and loops, to the resources behind it.
import { posix } from "node:path";
import type { SourceBlock } from "../../topology";
import { mayChangePubsub } from "../tool-plan";
import type { Block, Expression, Module, ResourceBlock, ResourceChange } from "./json";
import { pulumiTypeOf } from "./types";

type InstanceKey = string | number | undefined;

/** One instance of a module, such as `module.queue["billing"]`. The root's address is empty. */
interface ModuleInstance {
  readonly address: string;
  readonly module: Module;
  /** The call that made it. */
  readonly caller?: Instance;
}

/** One instance of a resource or of a module call. */
export interface Instance {
  readonly scope: ModuleInstance;
  /** Without its key. */
  readonly address: string;
  readonly block: Block & { readonly provider_config_key?: string };
  readonly key: InstanceKey;
}

/** An attribute of one instance of a resource. */
interface Read {
  readonly address: string;
  readonly attribute: string | undefined;
}

const KEY = String.raw`(?:\[("(?:[^"\\]|\\.)*"|\d+)\])?`;
const MODULE_STEP = new RegExp(String.raw`module\.([^.[]+)${KEY}`, "g");
const REFERENCE = new RegExp(String.raw`^((?:data\.)?[^.[]+)\.([^.[]+)${KEY}(?:\.([^.[]+))?`);

const within = (scope: string, name: string): string => (scope ? `${scope}.${name}` : name);
const withKey = (address: string, key: InstanceKey): string =>
  key === undefined ? address : `${address}[${JSON.stringify(key)}]`;
const keyOf = (text: string | undefined): InstanceKey => (text === undefined ? undefined : JSON.parse(text));

export class Configuration {
  /** The keys of each resource and module call that has instances after the plan, by its address. */
  private readonly instances = new Map<string, Set<InstanceKey>>();
  private readonly blocks = new Map<Module, Map<string, Instance["block"]>>();

  constructor(
    private readonly root: Module,
    changes: readonly ResourceChange[],
  ) {
    const add = (address: string, key: InstanceKey): unknown =>
      this.instances.set(address, (this.instances.get(address) ?? new Set<InstanceKey>()).add(key));
    for (const change of changes) {
      const instance = this.instanceOf(change);
      for (let each: Instance | undefined = instance; each; each = each.scope.caller) add(each.address, each.key);
    }
  }

  instanceOf({ module_address: path = "", mode, type, name, index }: ResourceChange): Instance {
    let scope: ModuleInstance = { address: "", module: this.root };
    for (const [, call = "", key] of path.matchAll(MODULE_STEP)) scope = enter(scope, call, keyOf(key));
    const { module } = scope;
    const blocks = this.blocks.get(module) ?? new Map(module.resources?.map((each) => [each.address, each]));
    this.blocks.set(module, blocks);
    const local = `${mode === "data" ? "data." : ""}${type}.${name}`;
    return {
      scope,
      address: within(scope.address, local),
      block: blocks.get(local) ?? {},
      key: index,
    };
  }

  /** The addresses of the messaging resources that are configured, surely have an instance, and are not in the plan. */
  unplanned(): string[] {
    return this.resources()
      .filter(([address, block]) => pulumiTypeOf(block) && isSurelyMade(block) && !this.instances.has(address))
      .map(([address]) => address);
  }

  /** The addresses of the resources with a provisioner that could make a subscription or a grant. */
  scripts(): string[] {
    const runsScript = ({ provisioners = [] }: ResourceBlock): boolean =>
      provisioners.some(
        ({ expressions }) => expressions?.command && mayChangePubsub(expressions.command.constant_value),
      );
    return this.resources()
      .filter(([address, block]) => runsScript(block) && this.instances.has(address))
      .map(([address]) => address);
  }

  /** Each resource block by its address, in every instance of every module. */
  private resources(scope: ModuleInstance = { address: "", module: this.root }): [string, ResourceBlock][] {
    const { resources = [], module_calls: calls = {} } = scope.module;
    const inner = Object.entries(calls).flatMap(([name, call]) => {
      const planned = this.instances.get(within(scope.address, `module.${name}`));
      const keys = planned ?? (isSurelyMade(call) ? [undefined] : []);
      return [...keys].flatMap((key) => this.resources(enter(scope, name, key)));
    });
    return [...resources.map((each): [string, ResourceBlock] => [within(scope.address, each.address), each]), ...inner];
  }

  /** The addresses of the resources that an expression reads. Undefined where the plan does not say, as for a local. */
  sourcesOf(expression: Expression | undefined, instance: Instance): string[] | undefined {
    const reads = this.readsOf(expression, instance);
    return reads && [...new Set(reads.map(({ address }) => address))];
  }

  /** Whether all that an expression reads is a resource's `name`. */
  readsOnlyAName(expression: Expression | undefined, instance: Instance): boolean {
    const [read, another] = this.readsOf(expression, instance) ?? [];
    return !another && read?.attribute === "name" && /(^|\.)google_/.test(read.address);
  }

  private readsOf(expression: Expression | undefined, instance: Instance): Read[] | undefined {
    const all = expression?.references ?? [];
    const longest = all.filter((each, index) => !isBeginningOf(all[index - 1], each));
    const isByOwnKey = longest.some((each) => each === "each.key" || each === "each.value" || each === "count.index");
    const found = longest.map((reference) => this.follow(reference, instance, isByOwnKey));
    return found.every((each) => each !== undefined) ? found.flat() : undefined;
  }

  private follow(reference: string, instance: Instance, isByOwnKey: boolean): Read[] | undefined {
    const { scope, block } = instance;
    const [, kind = "", name = "", key, attribute] = REFERENCE.exec(reference) ?? [];
    if (kind === "each" && name === "value") {
      // In `for_each = google_pubsub_topic.all`, the value is the instance with the same key.
      const [over = "", other] = block.for_each_expression?.references ?? [];
      const address = within(scope.address, over);
      if (!other && this.instances.get(address)?.has(instance.key))
        return [{ address: withKey(address, instance.key), attribute }];
      return attribute === "id" ? undefined : [];
    }
    if (["each", "count", "path", "terraform"].includes(kind)) return [];
    if (kind === "local") return undefined;
    if (kind === "var")
      return scope.caller ? this.readsOf(scope.caller.block.expressions?.[name] as Expression, scope.caller) : [];

    const address = within(scope.address, `${kind}.${name}`);
    // A data source that has been read is known, and so is no cause of an unknown value.
    if (kind.startsWith("data.") && !this.instances.has(address)) return [];
    const [chosen, ...more] = key === undefined ? this.keysMeant(address, instance, isByOwnKey) : [keyOf(key)];
    if (more.length > 0 || !this.instances.get(address)?.has(chosen)) return undefined;
    if (kind !== "module") return [{ address: withKey(address, chosen), attribute }];
    const inner = enter(scope, name, chosen);
    const output = inner.module.outputs?.[attribute ?? ""];
    return output && this.readsOf(output.expression, { scope: inner, address, block: {}, key: undefined });
  }

  /** A computed key is not in the plan. `[each.key]` is taken for it only where both loops have the same keys. */
  private keysMeant(address: string, instance: Instance, isByOwnKey: boolean): InstanceKey[] {
    const theirs = this.instances.get(address) ?? new Set<InstanceKey>();
    const ours = this.instances.get(instance.address);
    const isAlike = isByOwnKey && theirs.has(instance.key) && theirs.size === ours?.size;
    return isAlike ? [instance.key] : [...theirs];
  }
}

/** A loop may be empty, and the plan does not hold what a computed one runs over. */
function isSurelyMade({ count_expression: count, for_each_expression: forEach }: Block): boolean {
  return !forEach && (!count || Number(count.constant_value) > 0);
}

/** A resource's own block or, if that is in a module from elsewhere, the block that calls that module. */
export function sourceBlockOf({ scope }: Instance, { type, name }: ResourceChange): SourceBlock {
  const calls: Instance[] = [];
  for (let call = scope.caller; call; call = call.scope.caller) calls.unshift(call);
  let folder = ".";
  for (const { block, address } of calls) {
    if (!block.source?.startsWith(".")) return { folder, words: ["module", address.replace(/.*\./s, "")] };
    folder = posix.join(folder, block.source);
  }
  return { folder, words: ["resource", type, name] };
}

/** Terraform lists `a.b.id`, and after it `a.b` again. */
function isBeginningOf(longer: string | undefined, reference: string): boolean {
  return [".", "["].some((next) => longer?.startsWith(reference + next));
}

function enter(scope: ModuleInstance, call: string, key: InstanceKey): ModuleInstance {
  const block = scope.module.module_calls?.[call] ?? {};
  const address = within(scope.address, `module.${call}`);
  return { address: withKey(address, key), module: block.module ?? {}, caller: { scope, address, block, key } };
}
