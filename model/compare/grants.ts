// The grants that a change takes away without saying so. A grant that is plainly removed shows in its target's members.
import { groupBy } from "../group-by";
import { isProjectPath } from "../paths";
import { byPath, isServiceAgent, type DeclaredGrant, type Topology } from "../topology";
import { isUnknown } from "../unknown";
import type { Change, Revocation } from "./change";
import { heirsByAddress } from "./items";

function revocation(grant: DeclaredGrant, how: Revocation, level: Change["level"], by?: DeclaredGrant): Change {
  return {
    kind: "grant",
    action: "delete",
    resource: grant.resource,
    row: grant.declaration.name,
    key: grant.role,
    before: grant.member,
    after: by?.declaration.name,
    how,
    level,
    protected: level === "loss",
  };
}

function bindingOf({ resource, role, member, condition }: DeclaredGrant): string {
  return JSON.stringify([resource, role, member, condition]);
}

export function revokedGrants(base: Topology | undefined, head: Topology): Change[] {
  const alreadyOverridden = new Set(base && overridesIn(base).map(({ grant }) => bindingOf(grant)));
  const conflicts = overridesIn(head)
    .filter(({ grant }) => !alreadyOverridden.has(bindingOf(grant)))
    .map(({ grant, by, isCertain }): Change =>
      isCertain
        ? revocation(grant, "overridden", "loss", by)
        : { ...revocation(grant, "overridden", "weakened", by), cannotTell: true },
    );
  return [...removedGrants(base?.grants ?? [], head.grants), ...conflicts];
}

/** The engine creates before it deletes, so a binding that moves to another resource ends up revoked. */
function removedGrants(before: readonly DeclaredGrant[], after: readonly DeclaredGrant[]): Change[] {
  const heirs = heirsByAddress(before, after);
  const kept = new Set([...heirs.values()].map(({ declaration }) => declaration));
  const byBinding = groupBy(after, bindingOf);
  return before.flatMap((old): Change[] => {
    const { resource, member, declaration } = old;
    const holders = byBinding.get(bindingOf(old)) ?? [];
    const heir = heirs.get(declaration.address)?.declaration;
    if (declaration.isRetained || holders.some((each) => each.declaration === heir)) return [];
    // Two unknown members that come from one source have the same mark, and may still differ.
    const holder = holders.find((each) => !isUnknown(member) || !kept.has(each.declaration));
    if (holder) return [revocation(old, "moved", "loss", holder)];
    const isAgentOnProject = isProjectPath(resource) && isServiceAgent(member);
    return isAgentOnProject ? [revocation(old, "left the project", "weakened")] : [];
  });
}

interface Override {
  readonly grant: DeclaredGrant;
  readonly by: DeclaredGrant;
  readonly isCertain: boolean;
}

/** An IAM binding sets all the members of its role, and a policy those of every role. So each revokes what it omits. */
function overridesIn({ grants, emptyGrants = [] }: Topology): Override[] {
  const authoritative = groupBy([...grants.filter(({ form }) => form), ...emptyGrants], ({ resource, role, form }) =>
    form === "Policy" ? resource : resource + role,
  );
  return grants.flatMap((grant) => {
    const { resource, role, member, condition, form } = grant;
    if (form || condition) return [];
    const rivals = authoritative.get(resource) ?? authoritative.get(resource + role) ?? [];
    // A binding with a condition stands beside the plain binding of its role.
    const by = rivals.find((each) => !each.condition || each.form === "Policy");
    if (!by) return [];
    const listed = rivals.filter((each) => each.role === role || isUnknown(each.role)).map((each) => each.member);
    if (listed.includes(member) || (isServiceAgent(member) && listed.some(isServiceAgent))) return [];
    const isCertain = !listed.some(isUnknown) && (isServiceAgent(member) || !isUnknown(member));
    return [{ grant, by, isCertain }];
  });
}

/** A replaced resource loses its IAM policy, and a tool does not apply a grant again that it takes for unchanged. */
export function droppedGrants({ topics, subscriptions, grants }: Topology): Change[] {
  const replaced = byPath([...topics, ...subscriptions].filter(({ declaration }) => declaration.step === "replace"));
  return grants
    .filter(({ resource, declaration }) => replaced.has(resource) && declaration.step === "keep")
    .map((grant) => revocation(grant, "dropped", "weakened"));
}
