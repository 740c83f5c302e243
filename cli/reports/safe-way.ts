// The advice that goes with a change that loses messages, as Markdown.
import type { Kind } from "../../model/compare/items";
import type { Move } from "../../model/compare/moves";
import { shortName } from "../../model/paths";
import { code } from "../../text/markdown";
import type { Located } from "./diff";

/** Where `protect` is not simply the row's own. */
const PROTECTED_BY: Partial<Record<Kind, string>> = {
  drain: " on each row that uses the queue",
  "dead-letter topic": " on each row that uses the queue",
  "quarantine bucket": " at the top of the table",
};

/** The keys that Google cannot change, and that a move can. */
export const MOVABLE = ["filter", "ordered", "isolateReplays"];

/** How to get the same result without losing anything. */
export function safeWay({
  action,
  kind,
  key,
  field,
  tool,
  resource,
  move,
  how,
  protected: isProtected,
}: Located): string {
  if (move && action === "create")
    return `Create it as a pull subscription, and move the delivery to it when ${migrate(move)} says so.`;
  if (move)
    return `${isProtected ? "Deploy `protect: false` on it alone. " : ""}Remove it when ${migrate(move)} says that it can go.`;
  if (key === "formerly" && action === "update") return "Keep the oldest name first in `formerly`.";
  if (how === "overridden") return "Grant each member by a resource of its own, or list this one there too.";
  if (tool === "terraform" && (kind === "grant" || key === "address"))
    return "Add a `moved` block from its old address to the new one.";
  if (kind === "grant") return "Keep its old name, or remove the grant in one deployment and add it in the next.";
  if (key === "address") return "Keep its name and parent in the program, or give it the old ones in `aliases`.";
  const unprotect = isProtected
    ? `deploy ${tool === "terraform" ? "the end of its protection" : "`protect: false`"} alone${PROTECTED_BY[kind] ?? ""}, `
    : "";
  const finish = `${unprotect}and only then make this change${tool && resource ? `, with ${code(`--allow-loss ${shortName(resource)}`)}` : ""}`;
  if (key === "schema.deleted") return "Take the schema off the topic, or give the topic another, before it goes.";
  if (key.startsWith("schema."))
    return "Add a topic with the new schema, and move the consumers and then the publishers to it.";
  if (action === "update") return `Check that no message is older than the new retention, ${finish}.`;
  if (kind === "quarantine bucket") return `Copy the records elsewhere and empty the bucket, ${finish}.`;
  if (key === "namePrefix" || key === "gcp:project") {
    return "Create a second stack with the new value, move the services to it, and destroy this one once it is empty.";
  }
  if (kind === "drain" || kind === "dead-letter topic")
    return `Empty the drain with \`dlq replay\` or \`dlq quarantine\`, ${finish}.`;
  const isRow = field === undefined && kind === "subscription";
  if (action === "delete")
    return `Stop the publishers or move the consumer, wait until the backlog is empty, ${finish}.${isRow ? " To rename it, keep it for now, and name it in the new row's `formerly`." : ""}`;
  if (isRow && MOVABLE.includes(key))
    return "Leave this row as it was, add one that names it in `formerly`, deploy, and run `migrate`.";
  return `Pause the publishers, wait until the backlog is empty, ${finish}. Or add ${isRow ? "a row" : "a subscription"} with a new name and move the consumer, which then sees twice what both received.`;
}

export const migrate = ({ to }: Move): string => code(`migrate ${to}`);
