// Recognises the steps of a move among the changes that they are made of.
import { firstTokenOf, successorAmong } from "../moves";
import { byPath, deliveryOf, type Subscription, type Topology } from "../topology";
import type { Change } from "./change";

const NEW_IDENTITY =
  "changes its identity, so its deduplication records and waiting dead letters are no longer its own";

/** Creating the new subscription starts a move, and deleting the old one in a later change ends it. */
export function withMoves(changes: readonly Change[], base: Topology | undefined, head: Topology): Change[] {
  const before = byPath(base?.subscriptions ?? []);
  const after = byPath(head.subscriptions);
  const successorOf = successorAmong(head.subscriptions);
  const predecessors = new Map([...before.values()].map((old) => [successorOf(old.path)?.path, old]));
  const identityOf = (subscription?: Subscription): string | undefined => subscription && firstTokenOf(subscription);

  const asStart = (change: Change): Change => {
    const old = predecessors.get(change.resource);
    const heir = after.get(change.resource);
    if (!old || !heir) return change;
    const move = { from: old.name, to: heir.name };
    // A push or an export would deliver at once, ahead of the old subscription's backlog.
    return deliveryOf(heir) === "pull" ? { ...change, move } : { ...change, move, level: "loss", protected: true };
  };
  const asEnd = (change: Change): Change => {
    const old = before.get(change.resource);
    const heir = successorOf(change.resource);
    if (!old || !heir || !before.has(heir.path)) return change;
    return { ...change, move: { from: old.name, to: heir.name }, level: change.protected ? "loss" : "weakened" };
  };

  return changes.map((change): Change => {
    const { kind, action, resource, key } = change;
    if (kind !== "subscription") return change;
    if (key === "formerly" && identityOf(before.get(resource)) !== identityOf(after.get(resource)))
      return { ...change, level: "loss", cause: NEW_IDENTITY };
    if (action === "create") return asStart(change);
    return action === "delete" && key === "" ? asEnd(change) : change;
  });
}
