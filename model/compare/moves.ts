// Recognises the steps of a move among the changes that they are made of.
import { groupBy } from "../group-by";
import { firstTokenOf, successorAmong } from "../moves";
import { splitFilter } from "../replay-filter";
import { byPath, deliveryOf, type Subscription, type Topology } from "../topology";
import type { Change, Rename } from "./change";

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

/** A row that goes, and the only new one that takes the same messages, are taken for one row with a new name. */
export function withRenames(changes: readonly Change[], base: Topology | undefined, head: Topology): Change[] {
  const rowsThatAre = (action: Change["action"], subscriptions: readonly Subscription[] = []) => {
    const plain = changes.filter(
      (each) => each.kind === "subscription" && each.action === action && !each.key && !each.move,
    );
    const paths = new Set(plain.map(({ resource }) => resource));
    const rows = subscriptions.filter(({ path, row }) => row && paths.has(path));
    return groupBy(rows, (each) => JSON.stringify([each.topic, splitFilter(each).filter]));
  };
  const created = rowsThatAre("create", head.subscriptions);
  /** By the old row, and by the new one. */
  const renames = new Map<string, Rename>();
  for (const [messages, [old, another]] of rowsThatAre("delete", base?.subscriptions)) {
    const [heir, rival] = created.get(messages) ?? [];
    if (another || rival || !old.row || !heir?.row) continue;
    const formerly = [...[old.row.settings.formerly ?? []].flat().map(String), old.name];
    for (const { keys } of [old.row, heir.row]) renames.set(keys[0], { to: heir.row.keys[0], formerly });
  }
  return changes.map((change) => {
    const rename = change.action !== "update" && renames.get(change.row);
    return rename ? { ...change, rename } : change;
  });
}
