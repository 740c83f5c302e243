import { z } from "zod";
import { ApiError, checked } from "../errors";
import type { Harshness } from "../harsh";
import { Collection, type Json, projectOf, stableNumber } from "../resources";
import type { Timeline } from "../timeline";
import { isRole, roleAllows } from "./roles";

const MEMBER =
  /^(allUsers|allAuthenticatedUsers|(user|group):\S+@\S+|serviceAccount:\S+[@[]\S+|(domain|deleted|project(Owner|Editor|Viewer)):\S+|principal(Set)?:\/\/.+)$/;

const binding = z.object({
  role: z.string().refine(isRole, { error: ({ input }) => `the role ${String(input)} does not exist` }),
  members: z.array(z.string().regex(MEMBER, { error: ({ input }) => `${input} is not a valid member` })).default([]),
  condition: z.looseObject({}).optional(),
});
const policy = z.object({ bindings: z.array(binding).nullish(), etag: z.string().nullish() });

type Binding = z.infer<typeof binding>;

export interface CustomRole {
  readonly name: string;
  readonly includedPermissions: readonly string[];
  readonly stage?: string;
  readonly deleted?: true;
}

interface StoredPolicy {
  readonly bindings: Binding[];
  readonly etag: string;
  /** The model time from which this policy holds. Until then `earlier` does. */
  readonly from: number;
  readonly earlier?: StoredPolicy;
}

/** The account through which a Google service acts for a project. */
export function serviceAgent(project: string, domain = "gcp-sa-pubsub"): string {
  return `service-${stableNumber(project)}@${domain}.iam.gserviceaccount.com`;
}

/** A service account as a resource, in the project that its address names. */
export function accountResource(email: string): string {
  return `projects/${/@([^.]+)\.iam\./.exec(email)?.[1] ?? "-"}/serviceAccounts/${email}`;
}

/** The IAM policies of every kind of resource, and the decisions that follow from them. */
export class Iam {
  /** Whom callers are taken to be. Undefined stands for an owner. */
  caller: string | undefined;
  /** The project of each bucket, since a bucket's name does not tell it. */
  readonly owners = new Map<string, string>();
  readonly policies = new Collection<StoredPolicy>();
  readonly customRoles = new Collection<CustomRole>();
  /** The resources on which the caller has needed each permission. */
  private readonly used = new Map<string, Set<string>>();
  private writes = 0;

  constructor(
    private readonly time: Timeline,
    private readonly harsh: Harshness,
  ) {}

  actAs(member: string | undefined): void {
    if (member !== undefined && !MEMBER.test(member)) {
      throw new RangeError(`"${member}" is not an IAM member: write serviceAccount:EMAIL, user:EMAIL or group:EMAIL`);
    }
    this.caller = member;
    this.used.clear();
  }

  permissionsUsed(): Record<string, string[]> {
    const byName = [...this.used].sort(([a], [b]) => (a < b ? -1 : 1));
    return Object.fromEntries(byName.map(([permission, resources]) => [permission, [...resources].sort()]));
  }

  read(resource: string): Json {
    const stored = this.policies.get(resource);
    if (!stored?.bindings.length) return { etag: stored?.etag ?? "ACAB" };
    const { bindings, etag } = stored;
    return { version: bindings.some(({ condition }) => condition) ? 3 : 1, bindings, etag };
  }

  write(resource: string, input: unknown): Json {
    const { bindings, etag } = checked(policy, input);
    if (etag && etag !== this.read(resource).etag) {
      throw new ApiError("ABORTED", "There were concurrent policy changes. Read the policy again, then retry.");
    }
    const delay = this.harsh.roll("slowGrants");
    this.policies.set(resource, {
      from: delay ? this.time.model() + delay : -Infinity,
      earlier: delay ? this.policies.get(resource) : undefined,
      bindings: (bindings ?? [])
        .filter(({ members }) => members.length > 0)
        .map((each) => ({ ...each, members: [...new Set(each.members)].sort() }))
        .sort((a, b) => a.role.localeCompare(b.role)),
      etag: Buffer.from(String(++this.writes).padStart(9, "0")).toString("base64"),
    });
    return this.read(resource);
  }

  /** Grants on the resource and on its project count. Conditions are not evaluated, so a grant with one does not. */
  allows(member: string, permission: string, resource: string): boolean {
    const project = `projects/${this.owners.get(resource) ?? projectOf(resource)}`;
    const names = [member, "allUsers", "allAuthenticatedUsers", `domain:${member.split("@")[1]}`];
    const grants = ({ role, members, condition }: Binding): boolean =>
      !condition && this.gives(role, permission) && names.some((name) => members.includes(name));
    return [resource, project].some((name) => this.inForce(name)?.bindings.some(grants));
  }

  private gives(role: string, permission: string): boolean {
    const custom = this.customRoles.get(role);
    if (!custom) return roleAllows(role, permission);
    return !custom.deleted && custom.stage !== "DISABLED" && custom.includedPermissions.includes(permission);
  }

  private inForce(resource: string): StoredPolicy | undefined {
    let stored = this.policies.get(resource);
    while (stored && stored.from > this.time.model()) stored = stored.earlier;
    return stored;
  }

  /** Whether Pub/Sub's agent for the project of `actsFor` has the permission. */
  agentMay(actsFor: string, permission: string, resource: string): boolean {
    return this.allows(`serviceAccount:${serviceAgent(projectOf(actsFor))}`, permission, resource);
  }

  callerMay(permission: string, resource: string): boolean {
    return this.caller === undefined || this.allows(this.caller, permission, resource);
  }

  authorize(permission: string, resource: string): void {
    this.used.set(permission, (this.used.get(permission) ?? new Set<string>()).add(resource));
    if (this.callerMay(permission, resource)) return;
    throw new ApiError(
      "PERMISSION_DENIED",
      `User not authorized to perform this action: ${this.caller} lacks ${permission} on ${resource}.`,
    );
  }

  /** Members by role, for each resource that has any. */
  snapshot(): Record<string, Record<string, string[]>> {
    const byRole = this.policies.snapshot(({ bindings }) =>
      bindings.length > 0 ? Object.fromEntries(bindings.map(({ role, members }) => [role, members])) : undefined,
    );
    return byRole as Record<string, Record<string, string[]>>;
  }
}
