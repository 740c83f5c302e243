import * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { ManagedResource } from "../../model/resolved";
import type { WantedGrant } from "../../table/expand/grants";
import { ROLES } from "../../table/expand/project";
import { memberIn, parseMember } from "../../table/values/member";
import { NEEDS_A_NAME } from "../../table/values/pending";
import { show } from "../../text/printable";
import type { Members } from "../args/rows";
import { checked, isOutput, refuseResource } from "../inputs/outputs";
import { knownOr, sourceOf } from "../inputs/private-api";

/** One member, or several as a table takes them. */
export type Grantees = pulumi.Input<string> | Members;
export type Granted<G extends Grantees> = G extends pulumi.Input<string> ? pulumi.Resource : pulumi.Resource[];

export type DeclareGrant = (
  name: string,
  args: { role: string; member: pulumi.Input<string> },
  opts: pulumi.CustomResourceOptions,
) => pulumi.CustomResource;

interface GranteeNames {
  /** The end of the grant's name. */
  readonly name: string;
  /** What that would be if the member stood in a list of literals. */
  readonly nameInList: pulumi.Input<string>;
}

interface Target extends Pick<ManagedResource, "name" | "project"> {
  /** Set for a topic, a subscription or a schema. */
  readonly kind?: WantedGrant["on"];
  /** For a target that is an Output: the `name` that it would have as a literal. */
  readonly literalName?: pulumi.Input<string>;
}

/**
 * The additive grants on one target: one resource for each role and member. The engine creates before it deletes, so a
 * second resource for the same grant, or a renamed one, would revoke it. Each is therefore also aliased to the name
 * that it would have if it were written as a literal.
 */
export class Grants {
  private readonly declared = new Map<string, pulumi.CustomResource>();
  private readonly beforePublishing: pulumi.Resource[] = [];

  constructor(
    readonly target: Target,
    private readonly opts: pulumi.CustomResourceOptions,
    private readonly declare: DeclareGrant,
    private readonly bindings = new Bindings(),
  ) {}

  // These use the target's `name` output, so that a replaced target gets its grants back in the same `up`.
  static onTopic(parent: pulumi.Resource, { project, name }: ManagedResource, topic: pubsub.Topic): Grants {
    const declare: DeclareGrant = (grant, args, opts) =>
      new pubsub.TopicIAMMember(grant, { project, topic: topic.name, ...args }, opts);
    return new Grants({ kind: "topic", project, name }, { parent }, declare);
  }

  static onSubscription(
    parent: pulumi.Resource,
    { project, name }: ManagedResource,
    subscription: pubsub.Subscription,
  ): Grants {
    const declare: DeclareGrant = (grant, args, opts) =>
      new pubsub.SubscriptionIAMMember(grant, { project, subscription: subscription.name, ...args }, opts);
    return new Grants({ kind: "subscription", project, name }, { parent }, declare);
  }

  static onSchema(parent: pulumi.Resource, project: string, name: string, schema: pubsub.Schema): Grants {
    const declare: DeclareGrant = (grant, args, opts) =>
      new pubsub.SchemaIamMember(grant, { project, schema: schema.name, ...args }, opts);
    return new Grants({ kind: "schema", project, name }, { parent }, declare);
  }

  isTargetOf({ on, target }: WantedGrant): boolean {
    return on === this.target.kind && target === this.target.name;
  }

  /** From now on, each grant to publish waits for these. A message that is sent before they exist would be lost. */
  publishersWaitFor(...resources: pulumi.Resource[]): void {
    this.beforePublishing.push(...resources);
  }

  /** For members as a program passes them to a component's method. */
  add<G extends Grantees>(role: string, members: G): Granted<G>;
  add(role: string, members: Grantees): pulumi.Resource | pulumi.Resource[] {
    refuseResource(this.target.name, members);
    if (Array.isArray(members)) return members.map((each) => this.add(role, each));
    if (isOutput(members)) return this.addAs(role, this.nameAfterSource(members), members);
    if (!members || typeof members === "string") return this.addMember(role, members, members);
    return Object.entries(members).map(([name, member]) => this.addMember(role, name, member));
  }

  /** `name` is a member too, and only makes the grant's URN. */
  addMember(role: string, name: string, member: pulumi.Input<string>): pulumi.CustomResource {
    return this.addAs(role, this.literal(name), member);
  }

  /** For one of Google's service agents, whose address is not known until the `up`. */
  addAgent(role: string, member: pulumi.Input<string>): pulumi.CustomResource {
    return this.once(role, member, { name: "service-agent", nameInList: "service-agent" });
  }

  private addAs(role: string, name: string, given: pulumi.Input<string>): pulumi.CustomResource {
    const member = isOutput(given)
      ? pulumi.output(given).apply((text) => checked(`${this.target.name}: ${name}`, text, this.normalise))
      : this.literal(given);
    return this.once(role, member, { name, nameInList: member });
  }

  private once(role: string, member: pulumi.Input<string>, grantee: GranteeNames): pulumi.CustomResource {
    const name = grantName(this.target.name, role, grantee.name);
    const alias = this.aliasOf(name, role, grantee.nameInList);
    const opts = {
      ...this.opts,
      dependsOn: role === ROLES.publish ? [...this.beforePublishing] : [],
      aliases: alias === name ? undefined : [{ name: alias }],
      deleteBeforeReplace: true,
    };
    const grant = this.declared.get(name) ?? this.declare(name, { role, member }, opts);
    this.declared.set(name, grant);
    return grant;
  }

  /** The name that `grant` would have if its target and its member were literals. */
  private aliasOf(grant: string, role: string, member: pulumi.Input<string>): pulumi.Input<string> {
    const { name, literalName = name } = this.target;
    const claim = (knownTarget: string, knownMember: string): string =>
      this.bindings.claim(grant, grantName(knownTarget, role, knownMember), Boolean(this.opts.retainOnDelete));
    if (typeof literalName === "string" && typeof member === "string") return claim(literalName, member);
    const claimed = pulumi.all([literalName, member]).apply((both) => claim(...both));
    return knownOr(claimed, grant);
  }

  private readonly normalise = (text: string): string =>
    memberIn(parseMember(typeof text === "string" ? text.trim() : ""), this.target.project);

  private literal(text: string): string {
    return checked(`${this.target.name}: ${show(text)}`, text, this.normalise);
  }

  private nameAfterSource(member: unknown): string {
    const source = sourceOf(member);
    if (source) return `member-of:${source}`;
    throw new pulumi.RunError(`${this.target.name}: ${NEEDS_A_NAME}`);
  }
}

/** "::" separates the parts of a URN, and federated members can hold it. */
function grantName(target: string, role: string, member: string): string {
  return `${target}/${role.replace("roles/", "")}/${member.replaceAll("::", ":%3A")}`;
}

/** Which grant holds which binding. A binding is known by the name that its grant would have as a literal. */
export class Bindings {
  private readonly byGrant = new Map<string, string>();
  private readonly holders = new Map<string, { grant: string; isRetained: boolean }>();

  /** Returns the grant's alias: the binding's name, or the grant's own if another grant has the binding's already. */
  claim(grant: string, binding: string, isRetained: boolean): string {
    const holder = this.holders.get(binding) ?? { grant, isRetained };
    // Neither error quotes a value, which may be a secret.
    if ((this.byGrant.get(grant) ?? binding) !== binding)
      throw new pulumi.RunError(`${grant}: this name stands for two members; give each its own name`);
    if (holder.grant !== grant && !(holder.isRetained && isRetained)) {
      const cause = `it is the same grant as ${holder.grant}, and deleting either would revoke both`;
      throw new pulumi.RunError(`${grant}: ${cause}; write it one way throughout`);
    }
    const isTaken = holder.grant !== grant || this.byGrant.has(binding);
    this.byGrant.set(grant, binding);
    this.holders.set(binding, holder);
    return isTaken ? grant : binding;
  }
}
