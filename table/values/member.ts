import { isServiceAgent } from "../../model/topology";
import { isUnknown } from "../../model/unknown";
import { refuse } from "../../text/errors";

const KINDS = ["serviceAccount", "group", "user", "domain"];
const EMAIL = /^[a-z0-9._%+'-]+@[a-z0-9-]+(\.[a-z0-9-]+)+$/;
const WORKLOAD_IDENTITY = /^[a-z0-9.:-]+\.svc\.id\.goog\[[a-z0-9.-]+\/[a-z0-9.-]+\]$/;
const ACCOUNT_ID = /^[a-z][a-z0-9-]{1,28}[a-z0-9]$/;

/**
 * The one spelling of an IAM member, so that two spellings never become two grants.
 * A bare account ID stays bare until `memberIn` completes it.
 */
export function parseMember(text: string): string {
  if (/^all(Authenticated)?Users$/i.test(text))
    refuse("that opens the messages to the public; name an account or a group");
  const [, set, identity] = /^principal(set)?:\/\/([\x21-\x7e]+)$/i.exec(text) ?? [];
  if (identity) return `principal${set ? "Set" : ""}://${identity}`;

  const lower = text.toLowerCase();
  const kind = KINDS.find((name) => lower.startsWith(`${name.toLowerCase()}:`));
  const id = kind ? lower.slice(kind.length + 1).trim() : lower;
  if (kind === "domain") return EMAIL.test(`a@${id}`) ? `domain:${id}` : refuse("write domain:example.com");
  const isAccount = id.endsWith(".gserviceaccount.com");
  if (kind && EMAIL.test(id) && isAccount !== (kind === "serviceAccount"))
    refuse(isAccount ? `write serviceAccount:${id}` : `that is no service account, write group:${id} or user:${id}`);
  if (kind && (EMAIL.test(id) || WORKLOAD_IDENTITY.test(id))) return `${kind}:${id}`;
  if (EMAIL.test(id)) {
    return isAccount ? `serviceAccount:${id}` : refuse(`write group:${id} or user:${id}`);
  }
  if ((kind ?? "serviceAccount") === "serviceAccount" && ACCOUNT_ID.test(id)) return id;
  return refuse(
    "write one member an item: an account ID, serviceAccount:EMAIL, group:EMAIL, user:EMAIL, domain:NAME or principal://...",
  );
}

/** A member who reads messages. That cannot be the service agent, whose grant would then be declared twice. */
export function parseReader(text: string): string {
  const member = parseMember(text);
  return isServiceAgent(member)
    ? refuse("leave Pub/Sub's service agent out; the stack grants it what it needs")
    : member;
}

/** A service account's email, or its bare ID. */
export function parseAccount(text: string): string {
  const id = text.toLowerCase().replace(/^serviceaccount:\s*/, "");
  const valid = ACCOUNT_ID.test(id) || (EMAIL.test(id) && id.endsWith(".gserviceaccount.com"));
  return valid ? id : refuse("write a service account's email, or its ID in this project");
}

export function parseEmail(text: string): string {
  return EMAIL.test(text.toLowerCase()) ? text : refuse("write one email address");
}

export function accountEmail(account: string, project: string): string {
  // A domain-scoped project, example.com:shop, has its accounts at shop.example.com.
  return account.includes("@") || isUnknown(account)
    ? account
    : `${account}@${project.replace(/^(.*):(.*)/, "$2.$1")}.iam.gserviceaccount.com`;
}

/** Completes a bare account ID. */
export function memberIn(id: string, project: string): string {
  return id.includes(":") ? id : `serviceAccount:${accountEmail(id, project)}`;
}
