// Whether Pub/Sub's service agent may do its half of dead-lettering.
import { projectOf } from "../paths";
import { commandLine } from "../../text/shell-quote";
import type { Grant, Subscription } from "../topology";
import { isUnknown, isUnseen, type Answer, type Unseen } from "../unknown";
import type { Facts } from "./context";
import { cannotTell, fault, unread, type Code, type Finding } from "./finding";

type Role = "roles/pubsub.publisher" | "roles/pubsub.subscriber";

/** These hold both permissions. The agent's own role, roles/pubsub.serviceAgent, holds neither. */
const WIDER_ROLES = ["pubsub.editor", "pubsub.admin", "editor", "owner", "writer", "admin"].map((id) => `roles/${id}`);
/** Custom roles, and those of other services' agents, may hold any permission. */
const OPAQUE_ROLE = /^(projects|organizations)\/|^roles\/(?!pubsub\.)\w+\.serviceAgent$/;
const MAY_BE_THE_AGENT = /^(serviceAccount:(service-)?)?⟨[^⟩]*⟩$/;
const SET_OF_MEMBERS = /^group:|^principalSet:\/\/(cloudresourcemanager\.googleapis\.com|goog)\//;

/** True or false, or else why the grants do not settle it. */
function holds(agent: string, needed: Role, grants: readonly Grant[]): boolean | string {
  let doubt: string | false = false;
  for (const { resource, role, member, condition } of grants) {
    const suffices = role === needed || WIDER_ROLES.includes(role);
    if (!suffices && !OPAQUE_ROLE.test(role) && !isUnknown(role)) continue;
    const isNamed = [agent, "allUsers", "allAuthenticatedUsers"].includes(member);
    if (isNamed && isUnknown(resource)) doubt = `it has ${role} on something that is not known yet`;
    else if (isNamed && suffices && !condition) return true;
    else if (isNamed) doubt = suffices ? `it has ${role} under a condition` : `it has ${role}, which may include that`;
    else if (SET_OF_MEMBERS.test(member)) doubt ||= `it may belong to ${member}, which has ${role}`;
    else if (MAY_BE_THE_AGENT.test(member)) doubt ||= `a member that is not known yet has ${role}`;
  }
  return doubt;
}

/** Without the role to read any policy, one finding on the project says as much as thousands. */
export function unreadGrants(code: Code, facts: Facts, resource: string, refusal: Unseen): Finding {
  const project = `projects/${projectOf(resource)}`;
  const inherited = facts.grantsOn(project);
  return isUnseen(inherited) ? unread(code, project, inherited) : unread(code, resource, refusal);
}

/** Checks one of a source's two grants: subscriber on itself, or publisher on its dead-letter topic. */
export function checkAgentGrant(facts: Facts, source: Subscription, resource: string): Finding[] {
  const isTopic = resource !== source.path;
  const role = isTopic ? "roles/pubsub.publisher" : "roles/pubsub.subscriber";
  const agent = facts.agent();
  if (isUnseen(agent)) return [unread("missing-grant", `projects/${projectOf(source.path)}`, agent)];
  const judge = (answer: Answer<readonly Grant[]>): boolean | string =>
    isUnseen(answer) ? "the grants on its project need roles/iam.securityReviewer to read" : holds(agent, role, answer);
  const inherited = facts.grantsOn(`projects/${projectOf(resource)}`);
  // A grant on the project saves a call for each subscription.
  if (judge(inherited) === true) return [];
  const own = facts.grantsOn(resource);
  if (judge(own) === true) return [];
  if (isUnseen(own)) return [unreadGrants("missing-grant", facts, resource, own)];

  const [kind, act] = isTopic ? ["topics", "publish to"] : ["subscriptions", "ack on"];
  const grant = [`--member=${agent}`, `--role=${role}`];
  const command = commandLine("gcloud", "pubsub", kind, "add-iam-policy-binding", resource, ...grant);
  const doubt = judge(own) || judge(inherited);
  if (!doubt) {
    const message = `Pub/Sub's service agent may not ${act} it, so poison messages are retried until they are deleted.`;
    return [fault("missing-grant", resource, message, `Grant the agent ${role}.`, command)];
  }
  const message = `Dead-lettering needs Pub/Sub's service agent to ${act} it. It has no plain grant for that here, but ${doubt}.`;
  const fix = `Grant the agent ${role}, which does no harm twice.`;
  return [cannotTell("missing-grant", resource, message, fix, command)];
}
