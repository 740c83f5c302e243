// The advice that goes with a change that loses messages, as Markdown.
import type { Move, ResourceKind } from "../../model/compare/change";
import { shortName } from "../../model/paths";
import { MOVABLE, type ReviewedChange } from "../../review/changes";
import { code } from "../../text/markdown";

const ADD_MOVED = "Add a `moved` block from its old address to the new one.";

/** Where `protect` is not simply the row's own. */
const PROTECTED_BY: Partial<Record<ResourceKind, string>> = {
  drain: " on each row that uses the queue",
  "dead-letter topic": " on each row that uses the queue",
  "quarantine bucket": " at the top of the table",
};

/** How to get the same result without losing anything. */
export function safeWay(change: ReviewedChange): string {
  const { action, kind, key, field, tool, move } = change;
  if (move) return forMove(change, move);
  if (kind === "grant") return forGrant(change);
  if (key === "formerly" && action === "update") return "Keep the oldest name first in `formerly`.";
  if (key === "address")
    return tool === "terraform"
      ? ADD_MOVED
      : "Keep its name and parent in the program, or give it the old ones in `aliases`.";
  if (key === "schema.deleted") return "Take the schema off the topic, or give the topic another, before it goes.";
  if (key.startsWith("schema."))
    return "Add a topic with the new schema, and move the consumers and then the publishers to it.";

  if (change.rename) {
    const name = change.rename.to.replace("subscriptions.", "");
    return `Keep the old row for now, name it in the new row's \`formerly\`, deploy, and run ${code(`migrate ${name}`)}.`;
  }

  const finish = lastSteps(change);
  if (key.startsWith("kmsKey."))
    return `Give the topic another key, keep this one and its grant until every older message is gone, ${finish}.`;
  if (key === "strictOrder")
    return `Replay or unblock the dead letters until \`store.blockedKeys()\` is empty, ${finish}.`;
  if (action === "update") return `Check that no message is older than the new retention, ${finish}.`;
  if (kind === "quarantine bucket") return `Copy the records elsewhere and empty the bucket, ${finish}.`;
  if (key === "namePrefix" || key === "gcp:project")
    return "Create a second stack with the new value, move the services to it, and destroy this one once it is empty.";
  if (kind === "drain" || kind === "dead-letter topic")
    return `Empty the drain with \`dlq replay\` or \`dlq quarantine\`, ${finish}.`;

  const isRow = field === undefined && kind === "subscription";
  if (action === "delete") {
    const orRename = isRow ? " To rename it, keep it for now, and name it in the new row's `formerly`." : "";
    return `Stop the publishers or move the consumer, wait until the backlog is empty, ${finish}.${orRename}`;
  }
  if (isRow && MOVABLE.includes(key))
    return "Leave this row as it was, add one that names it in `formerly`, deploy, and run `migrate`.";
  const orAdd = `Or add ${isRow ? "a row" : "a subscription"} with a new name and move the consumer, which then sees twice what both received.`;
  return `Pause the publishers, wait until the backlog is empty, ${finish}. ${orAdd}`;
}

function forMove({ action, protected: isProtected }: ReviewedChange, move: Move): string {
  if (action === "create")
    return `Create it as a pull subscription, and move the delivery to it when ${migrate(move)} says so.`;
  const unprotect = isProtected ? "Deploy `protect: false` on it alone. " : "";
  return `${unprotect}Remove it when ${migrate(move)} says that it can go.`;
}

function forGrant({ how, tool }: ReviewedChange): string {
  if (how === "overridden") return "Grant each member by a resource of its own, or list this one there too.";
  return tool === "terraform"
    ? ADD_MOVED
    : "Keep its old name, or remove the grant in one deployment and add it in the next.";
}

/** What lets the change through, once nothing is left to lose. */
function lastSteps({ kind, tool, resource, protected: isProtected }: ReviewedChange): string {
  const unprotected = tool === "terraform" ? "the end of its protection" : "`protect: false`";
  const unprotect = isProtected ? `deploy ${unprotected} alone${PROTECTED_BY[kind] ?? ""}, ` : "";
  const flag = tool && resource ? `, with ${code(`--allow-loss ${shortName(resource)}`)}` : "";
  return `${unprotect}and only then make this change${flag}`;
}

export const migrate = ({ to }: Move): string => code(`migrate ${to}`);
