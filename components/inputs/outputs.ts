// Outputs pass through the table's checks as marks, and are put back where a mark reaches a resource.
import * as pulumi from "@pulumi/pulumi";
import { freeName } from "../../model/paths";
import { isUnknown, splitAtUnknowns, unknownFrom } from "../../model/unknown";
import { MAX_DEPTH } from "../../table/layers";
import { isMap } from "../../table/schema/building-blocks";
import { NEEDS_PLAIN_VALUE, Pending, type Finish } from "../../table/values/pending";
import { Refusal } from "../../text/errors";

interface HiddenOutput {
  /** The key that it was first given for. */
  readonly label: string;
  readonly value: pulumi.Output<string>;
}

/** Offline, an awaited look-up gives a mark where a deployment has a literal. At these keys a mark counts as an Output. */
const TAKES_OUTPUT =
  /(^|\.)((?<!deadLetter\.)topic|kmsKey|bucket|table|endpoint|serviceAccount|address|channel|id|runbookUrl|labels\..*)$/;
const TAKES_MEMBERS = /(^|\.)(publishers|subscribers|operators)(\.|$)/;

export function isOutput(value: unknown): value is pulumi.OutputInstance<string> | Promise<string> {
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
  private readonly byMark: Map<string, HiddenOutput>;
  /** By the Output and its check, so that one Output, given twice for the same kind of key, gets one mark. */
  private readonly marks = new Map<unknown, Map<Finish, string>>();

  constructor(
    private readonly project: string,
    inherited?: Outputs,
  ) {
    this.byMark = new Map(inherited?.byMark);
  }

  /** A copy of `args` that table/ can read. */
  hide(args: unknown, path: readonly string[] = []): unknown {
    const key = path.join(".");
    const isLookUp = typeof args === "string" && isUnknown(args) && (TAKES_OUTPUT.test(key) || TAKES_MEMBERS.test(key));
    if (isOutput(args) || isLookUp) return new Pending((finish) => this.mark(args, finish, key));
    refuseResource(key, args);
    if (Array.isArray(args) && args.some(isUnknown) && TAKES_MEMBERS.test(key))
      return this.hide(byStandInName(args), path);
    if (Array.isArray(args)) return args.map((item) => this.hide(item, path));
    if (!isMap(args) || path.length > MAX_DEPTH) return args;
    return Object.fromEntries(Object.entries(args).map(([name, each]) => [name, this.hide(each, [...path, name])]));
  }

  /** Puts the checked Output in place of each mark. `T` is what the caller knows the result to be. */
  reveal<T = pulumi.Input<string>>(value: unknown): T {
    return (this.byMark.size > 0 ? this.withOutputs(value) : value) as T;
  }

  /** The key that a marked value was given for. Undefined for a literal. */
  labelOf(value: string): string | undefined {
    return this.byMark.get(value)?.label;
  }

  private withOutputs(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.withOutputs(item));
    if (isMap(value))
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.withOutputs(each)]));
    if (typeof value !== "string" || !isUnknown(value)) return value;
    return pulumi.concat(...splitAtUnknowns(value).map((part) => this.byMark.get(part)?.value ?? part));
  }

  private mark(input: pulumi.Input<string>, finish: Finish, key: string): string {
    const marks = this.marks.get(input) ?? new Map<Finish, string>();
    const earlier = marks.get(finish);
    if (earlier) return earlier;
    const label = freeName(key, (name) => this.byMark.has(unknownFrom(name)));
    const mark = unknownFrom(label);
    const value = pulumi.output(input).apply((text) => checked(key, text, (known) => finish(known, this.project)));
    this.byMark.set(mark, { label, value });
    this.marks.set(input, marks.set(finish, mark));
    return mark;
  }
}

/** A list of members as a map, since a member that is a mark needs a name for its grant. */
function byStandInName(members: readonly string[]): Record<string, string> {
  const nameOf = (member: string): string =>
    isUnknown(member) ? `principal://${member.match(/\w+/g)?.join("-")}` : member;
  return Object.fromEntries(members.map((member) => [nameOf(member), member]));
}

/** Checks an Output's value. A mark, with which `check` and `rehearse` answer a look-up, passes as it is. */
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
