import * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import type { ManagedResource } from "../../model/resolved";
import { memberIn, parseMember } from "../../table/values/member";
import { NEEDS_A_NAME } from "../../table/values/pending";
import { show } from "../../text/printable";
import type { Members } from "../args";
import { checked, isOutput, knownOr, refuseResource } from "../inputs/outputs";
import { sourceOf } from "../inputs/private-api";

/** One member, or several as a table takes them. */
export type Grantees = pulumi.Input<string> | Members;
export type Granted<G extends Grantees> = G extends pulumi.Input<string> ? pulumi.Resource : pulumi.Resource[];

export type DeclareGrant = (
  name: string,
  args: { role: string; member: pulumi.Input<string> },
  opts: pulumi.CustomResourceOptions,
) => pulumi.Resource;

interface Target extends Pick<ManagedResource, "name" | "project"> {
  /** For one that is an Output: the `name` that it would have as a literal. */
  readonly literalName?: pulumi.Input<string>;
}

/**
 * The additive grants on one target: one resource for each role and member. The engine creates before it deletes, so a
 * second resource for the same grant, or a renamed one, would revoke it. Each is therefore also aliased to the name
 * that it would have if it were written as a literal.
 */
export class Grants {
  private readonly declared = new Map<string, pulumi.Resource>();

  constructor(
    private readonly target: Target,
    private readonly opts: pulumi.CustomResourceOptions,
    private readonly declare: DeclareGrant,
    private readonly bindings = new Bindings(),
  ) {}

  // These two use the `name` output, so that a replaced target gets its grants back in the same `up`.
  static onTopic(parent: pulumi.Resource, target: Target, topic: pubsub.Topic): Grants {
    const on = { project: target.project, topic: topic.name };
    return new Grants(
      target,
      { parent },
      (name, args, opts) => new pubsub.TopicIAMMember(name, { ...on, ...args }, opts),
    );
  }

  static onSubscription(parent: pulumi.Resource, target: Target, subscription: pubsub.Subscription): Grants {
    const on = { project: target.project, subscription: subscription.name };
    return new Grants(
      target,
      { parent },
      (name, args, opts) => new pubsub.SubscriptionIAMMember(name, { ...on, ...args }, opts),
    );
  }

  add<G extends Grantees>(role: string, members: G, dependsOn: pulumi.Resource[] = []): Granted<G> {
    const grant = (who: string, given: pulumi.Input<string>): pulumi.Resource => {
      const member = isOutput(given)
        ? pulumi.output(given).apply((text) => checked(`${this.target.name}: ${who}`, text, this.normalise))
        : this.literal(given as string);
      return this.once(role, who, member, member, dependsOn);
    };
    refuseResource(this.target.name, members);
    if (Array.isArray(members)) return members.map((each) => this.add(role, each, dependsOn)) as Granted<G>;
    if (isOutput(members)) return grant(this.nameAfterSource(members), members) as Granted<G>;
    if (!members || typeof members === "string") return grant(this.literal(members), members) as Granted<G>;
    return Object.entries(members).map(([name, member]) => grant(this.literal(name), member as string)) as Granted<G>;
  }

  /** For one of Google's service agents, whose address is not known until the `up`. */
  addAgent(role: string, member: pulumi.Input<string>, dependsOn: pulumi.Resource[] = []): pulumi.Resource {
    return this.once(role, "service-agent", "service-agent", member, dependsOn);
  }

  /** `listed` is what `who` would be in a list of literals. */
  private once(
    role: string,
    who: string,
    listed: pulumi.Input<string>,
    member: pulumi.Input<string>,
    dependsOn: pulumi.Resource[],
  ): pulumi.Resource {
    const { name: target, literalName = target } = this.target;
    const name = grantName(target, role, who);
    const claim = (on: string, whom: string): string =>
      this.bindings.claim(name, grantName(on, role, whom), Boolean(this.opts.retainOnDelete));
    const isLiteral = typeof literalName === "string" && typeof listed === "string";
    const alias = isLiteral
      ? claim(literalName, listed)
      : knownOr(
          pulumi.all([literalName, listed]).apply((both) => claim(...both)),
          name,
        );
    const aliases = alias === name ? undefined : [{ name: alias }];
    const grant =
      this.declared.get(name) ??
      this.declare(name, { role, member }, { ...this.opts, dependsOn, aliases, deleteBeforeReplace: true });
    this.declared.set(name, grant);
    return grant;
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
function grantName(target: string, role: string, who: string): string {
  return `${target}/${role.replace("roles/", "")}/${who.replaceAll("::", ":%3A")}`;
}

/** Which grant holds which binding. A binding is known by the name that its grant would have as a literal. */
export class Bindings {
  private readonly byGrant = new Map<string, string>();
  private readonly holders = new Map<string, { grant: string; isRetained: boolean }>();

  /** Returns the grant's alias, which is its own name if another has the better claim to the binding's. */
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
