import { commandLine } from "../../text/shell-quote";
import { projectOf } from "../paths";
import { queueOf, serviceAgent, type Grant, type Subscription } from "../topology";
import { isUnknown, isUnseen, type Answer } from "../unknown";
import { drainageOf } from "./support/drains";
import { unreadableGrants, type Facts } from "./support/facts";
import { REDEPLOY } from "./support/fixes";
import { defineRule, unread, type Verdict } from "./support/rule";

/** The two grants that Pub/Sub's service agent needs to dead-letter a message. */
const ON_TOPIC = {
  role: "roles/pubsub.publisher",
  act: "publish to",
  gcloud: "topics",
  terraform: "google_pubsub_topic_iam_member",
  pulumi: "gcp.pubsub.TopicIAMMember",
};
const ON_SUBSCRIPTION = {
  role: "roles/pubsub.subscriber",
  act: "ack on",
  gcloud: "subscriptions",
  terraform: "google_pubsub_subscription_iam_member",
  pulumi: "gcp.pubsub.SubscriptionIAMMember",
};

/** These roles hold both permissions. The agent's own, roles/pubsub.serviceAgent, holds neither. */
const WIDER_ROLES = ["pubsub.editor", "pubsub.admin", "editor", "owner", "writer", "admin"].map((id) => `roles/${id}`);
/** Custom roles, and those of other services' agents, may hold any permission. */
const OPAQUE_ROLE = /^(projects|organizations)\/|^roles\/(?!pubsub\.)\w+\.serviceAgent$/;
const MAY_BE_THE_AGENT = /^(serviceAccount:(service-)?)?⟨[^⟩]*⟩$/;
const SET_OF_MEMBERS = /^group:|^principalSet:\/\/(cloudresourcemanager\.googleapis\.com|goog)\//;

export default defineRule({
  code: "missing-grant",
  severity: "error",
  meaning: "The service agent may not publish to a dead-letter topic, or not ack on its source.",

  *subscription(source, { facts }) {
    if (queueOf(source)) yield* judgeGrant(source.path, source, facts);
  },

  *queue(queue, context) {
    if (drainageOf(queue, context).state !== "no topic") yield* judgeGrant(queue.path, queue.sources[0], context.facts);
  },

  fixes: {
    table: REDEPLOY,
    terraform: (resource) => addGrant("terraform", resource),
    pulumi: (resource) => addGrant("pulumi", resource),
  },
});

function neededOn(resource: string): typeof ON_TOPIC {
  return resource.includes("/subscriptions/") ? ON_SUBSCRIPTION : ON_TOPIC;
}

function addGrant(tool: "terraform" | "pulumi", resource: string): string {
  const needed = neededOn(resource);
  return `Add a ${needed[tool]} that gives ${needed.role} to Pub/Sub's service agent, ${serviceAgent("PROJECT_NUMBER")}.`;
}

/** `resource` is `source` itself, or its dead-letter topic. */
function judgeGrant(resource: string, source: Subscription, facts: Facts): Verdict[] {
  const { role, act, gcloud } = neededOn(resource);
  const agent = facts.agent();
  if (isUnseen(agent)) return [unread(`projects/${projectOf(source.path)}`, agent)];

  // The project is read first, since a grant there saves a call for each subscription.
  const onProject = standingOf(agent, role, facts.grantsOn(`projects/${projectOf(resource)}`));
  if (onProject.isGranted) return [];
  const grants = facts.grantsOn(resource);
  if (isUnseen(grants)) return [unread(...unreadableGrants(resource, grants, facts))];
  const onResource = standingOf(agent, role, grants);
  if (onResource.isGranted) return [];

  const flags = [`--member=${agent}`, `--role=${role}`];
  const command = commandLine("gcloud", "pubsub", gcloud, "add-iam-policy-binding", resource, ...flags);
  const doubt = onResource.doubt ?? onProject.doubt;
  if (!doubt) {
    const message = `Pub/Sub's service agent may not ${act} it, so poison messages are retried until they are deleted.`;
    return [{ message, fix: `Grant the agent ${role}.`, command }];
  }
  const message = `Dead-lettering needs Pub/Sub's service agent to ${act} it. It has no plain grant for that here, but ${doubt}.`;
  return [{ message, fix: `Grant the agent ${role}, which does no harm twice.`, command, isUncertain: true }];
}

interface Standing {
  readonly isGranted: boolean;
  /** Why the agent may have the role all the same. */
  readonly doubt?: string;
}

function standingOf(agent: string, needed: string, grants: Answer<readonly Grant[]>): Standing {
  if (isUnseen(grants))
    return { isGranted: false, doubt: "the grants on its project need roles/iam.securityReviewer to read" };
  let doubt: string | undefined;
  for (const { resource, role, member, condition } of grants) {
    const suffices = role === needed || WIDER_ROLES.includes(role);
    if (!suffices && !OPAQUE_ROLE.test(role) && !isUnknown(role)) continue;
    const isNamed = [agent, "allUsers", "allAuthenticatedUsers"].includes(member);
    if (isNamed && isUnknown(resource)) doubt = `it has ${role} on something that is not known yet`;
    else if (isNamed && suffices && !condition) return { isGranted: true };
    else if (isNamed) doubt = suffices ? `it has ${role} under a condition` : `it has ${role}, which may include that`;
    else if (SET_OF_MEMBERS.test(member)) doubt ??= `it may belong to ${member}, which has ${role}`;
    else if (MAY_BE_THE_AGENT.test(member)) doubt ??= `a member that is not known yet has ${role}`;
  }
  return { isGranted: false, doubt };
}
