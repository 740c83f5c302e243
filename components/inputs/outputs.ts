// Outputs pass through the table's checks as marks, and are put back where a mark reaches a resource.
import * as pulumi from "@pulumi/pulumi";
import { freeName } from "../../model/paths";
import type { MemberValues } from "../../model/resolved";
import { isUnknown, splitAtUnknowns, unknownFrom } from "../../model/unknown";
import { MAX_DEPTH } from "../../table/layers";
import { byMemberName } from "../../table/resolve/members";
import { isMap } from "../../table/schema/building-blocks";
import { NEEDS_PLAIN_VALUE, Pending, type Finish } from "../../table/values/pending";
import { Refusal } from "../../text/errors";

interface Entry {
  /** The key that it was first given for. */
  readonly label: string;
  readonly value: pulumi.Output<string>;
}

/** Offline, an awaited look-up gives a mark where a deployment has a literal. At these keys it counts as an Output. */
const TAKES_OUTPUT =
  /(^|\.)((?<!deadLetter\.)topic|kmsKey|bucket|table|endpoint|serviceAccount|address|channel|id|runbookUrl|labels\..*)$/;
const MEMBERS = /(^|\.)(publishers|subscribers|operators)(\.|$)/;

export function isOutput(value: unknown): value is pulumi.Output<string> | Promise<string> {
  return pulumi.Output.isInstance(value) || value instanceof Promise;
}

/** An Output is always truthy and has keys of its own, so it would pass for a switch or a map. */
export function requirePlain(args: Record<string, unknown>): void {
  const key = Object.keys(args).find((each) => isOutput(args[each]));
  if (key) throw new pulumi.RunError(`${key}: ${NEEDS_PLAIN_VALUE}`);
}

export function refuseResource(key: string, value: unknown): void {
  if (pulumi.Resource.isInstance(value))
    throw new pulumi.RunError(`${key}: got a resource; pass one of its Outputs, such as .id or .member`);
}

export class Outputs {
  private readonly entries: Map<string, Entry>;
  /** So that one Output, given twice for the same kind of key, is one value. */
  private readonly marks = new Map<unknown, Map<Finish, string>>();

  constructor(
    private readonly project: string,
    inherited?: Outputs,
  ) {
    this.entries = new Map(inherited?.entries);
  }

  /** A copy of `args` that table/ can read. */
  hide<T>(args: T, path: readonly string[] = []): T {
    const key = path.join(".");
    if (isOutput(args) || (isUnknown(args) && (TAKES_OUTPUT.test(key) || MEMBERS.test(key))))
      return new Pending((finish) => this.mark(args as pulumi.Input<string>, finish, key)) as T;
    refuseResource(key, args);
    if (Array.isArray(args) && args.some(isUnknown) && MEMBERS.test(key)) {
      const nameOf = (member: string): string =>
        isUnknown(member) ? `principal://${member.match(/\w+/g)!.join("-")}` : member;
      return this.hide(Object.fromEntries(args.map((member: string) => [nameOf(member), member])), path) as T;
    }
    if (Array.isArray(args)) return args.map((item: unknown) => this.hide(item, path)) as T;
    if (!isMap(args) || path.length > MAX_DEPTH) return args;
    return Object.fromEntries(
      Object.entries(args).map(([name, each]) => [name, this.hide(each, [...path, name])]),
    ) as T;
  }

  /** Puts the checked Output in place of each mark. `T` is what the caller knows the result to be. */
  reveal<T = pulumi.Input<string>>(value: unknown): T {
    if (this.entries.size === 0) return value as T;
    if (Array.isArray(value)) return value.map((item) => this.reveal(item)) as T;
    if (isMap(value))
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.reveal(each)])) as T;
    if (typeof value !== "string" || !isUnknown(value)) return value as T;
    return pulumi.concat(...splitAtUnknowns(value).map((part) => this.entries.get(part)?.value ?? part)) as T;
  }

  /** Members by name, as the grants take them. */
  members(names: readonly string[], values?: MemberValues): Record<string, pulumi.Input<string>> {
    return this.reveal(byMemberName(names, values));
  }

  /** The key that a marked value was given for. Undefined for a literal. */
  labelOf(value: string): string | undefined {
    return this.entries.get(value)?.label;
  }

  private mark(input: pulumi.Input<string>, finish: Finish, key: string): string {
    const marks = this.marks.get(input) ?? new Map<Finish, string>();
    if (marks.has(finish)) return marks.get(finish)!;
    const label = freeName(key, (name) => this.entries.has(unknownFrom(name)));
    const value = pulumi.output(input).apply((text) => checked(key, text, (known) => finish(known, this.project)));
    this.entries.set(unknownFrom(label), { label, value });
    this.marks.set(input, marks.set(finish, unknownFrom(label)));
    return unknownFrom(label);
  }
}

/** A mark is what `check` and `rehearse` answer a look-up with, so there is nothing in it to check. */
export function checked(key: string, text: string, check: (text: string) => string): string {
  if (text === undefined) throw new pulumi.RunError(`${key}: it has no value`);
  if (typeof text === "object")
    throw new pulumi.RunError(`${key}: its value is not text; pass an Output for each part`);
  try {
    return isUnknown(text) ? text : check(text);
  } catch (error) {
    throw error instanceof Refusal ? new pulumi.RunError(`${key}: its value is refused; ${error.message}`) : error;
  }
}

/** An alias cannot be unknown, as an Output may be in a preview. */
export async function knownOr(output: pulumi.Input<string>, otherwise: string): Promise<string> {
  const sent: unknown = await pulumi.runtime.serializeProperty("alias", output, new Set());
  const value = pulumi.runtime.unwrapRpcSecret(sent) as string;
  return value === pulumi.runtime.unknownValue ? otherwise : value;
}
