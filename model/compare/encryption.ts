// Pub/Sub can neither take nor deliver a topic's messages without the key that encrypts them.
import { shortName } from "../paths";
import { inputsOf, kmsPath, TYPES } from "../read/declared";
import { isServiceAgent, type Declared, type DeclaredGrant, type Topology } from "../topology";
import { isUnknown } from "../unknown";
import type { Change } from "./change";
import { heirsByAddress } from "./items";

const MAY_USE_A_KEY = /^roles\/(cloudkms\.crypto(KeyEncrypterDecrypter|Operator)|owner)$|^(projects|organizations)\//;

/** One change for each topic that stays, and loses its key or the agent's grant on it. */
export function lostKeys(base: Topology | undefined, head: Topology): Change[] {
  if (!base) return [];
  const heirs = heirsByAddress(base.topics, head.topics);
  const destroyed = destroyedKeys(base, head);
  const before = base.grants.filter(letsAgentUseKeys);
  const after = head.grants.filter(letsAgentUseKeys);

  return base.topics.flatMap((old): Change[] => {
    const { kmsKey: key, path, row } = old;
    const topic = heirs.get(old.declaration.address);
    // Messages keep the key that encrypted them, so it counts also where the topic takes another.
    if (!key || !topic) return [];
    // A grant on its ring or its project counts too.
    const covers = ({ resource }: DeclaredGrant): boolean => `${key}/`.startsWith(`${resource}/`);
    const held = before.filter(covers);
    const isRevoked =
      held.length > 0 &&
      !held.some(({ declaration }) => declaration.isRetained) &&
      !after.some((grant) => covers(grant) || isUnknown(grant.resource));
    if (!destroyed.has(key) && !isRevoked) return [];
    const cause = destroyed.has(key)
      ? "makes every waiting message unreadable for good"
      : "stops every publish and delivery, until waiting messages expire";
    return [
      {
        kind: row?.role ?? "topic",
        resource: path,
        row: row?.keys[0] ?? topic.declaration.name,
        ...(!row && { field: "" }),
        level: "loss",
        action: "update",
        key: destroyed.has(key) ? "kmsKey.destroyed" : "kmsKey.revoked",
        before: shortName(key),
        cause,
        protected: old.declaration.protect || topic.declaration.protect,
      },
    ];
  });
}

/** A member that is not known yet may be the agent. */
function letsAgentUseKeys({ member, role }: DeclaredGrant): boolean {
  return MAY_USE_A_KEY.test(role) && (isServiceAgent(member) || (isUnknown(member) && !member.includes("@")));
}

/** Destroying a key's resource destroys its versions, and a new key of the same name does not bring them back. */
function destroyedKeys(base: Topology, head: Topology): Set<string> {
  const keysIn = ({ others }: Topology): { declaration: Declared }[] =>
    others.filter(({ type }) => type === TYPES.key).map((declaration) => ({ declaration }));
  const heirs = heirsByAddress(keysIn(base), keysIn(head));
  const destroyed = keysIn(base).filter(({ declaration }) => {
    const heir = heirs.get(declaration.address)?.declaration;
    return !declaration.isRetained && (!heir || heir.step === "replace" || pathOfKey(heir) !== pathOfKey(declaration));
  });
  return new Set(destroyed.map(({ declaration }) => pathOfKey(declaration)));
}

function pathOfKey(key: Declared): string {
  const { project, keyRing, name } = inputsOf(key);
  return `${kmsPath(project, keyRing, "keyRings")}/cryptoKeys/${name}`;
}
