import { commandLine } from "../../text/shell-quote";
import { groupBy } from "../group-by";
import { projectOf } from "../paths";
import type { Tool } from "../read/tool-plan";
import { includes, mayInclude, PUBLISHER, SET_OF_MEMBERS, SUBSCRIBER } from "../roles";
import { isServiceAgent, queueOf, type Declaration, type Grant } from "../topology";
import { isUnknown, isUnseen, type Answer } from "../unknown";
import type { Context } from "./support/context";
import { notInThePlan } from "./support/doubts";
import { drainageOf } from "./support/drains";
import { unreadableGrants, type Facts } from "./support/facts";
import { REDEPLOY } from "./support/fixes";
import { defineRule, unread, type Verdict } from "./support/rule";

/** The two grants that Pub/Sub's service agent needs to dead-letter a message. */
const ON_TOPIC = {
  role: PUBLISHER,
  act: "publish to",
  gcloud: "topics",
  terraform: "google_pubsub_topic_iam_member",
  pulumi: "gcp.pubsub.TopicIAMMember",
};
const ON_SUBSCRIPTION = {
  role: SUBSCRIBER,
  act: "ack on",
  gcloud: "subscriptions",
  terraform: "google_pubsub_subscription_iam_member",
  pulumi: "gcp.pubsub.SubscriptionIAMMember",
};

const MAY_BE_THE_AGENT = /^(serviceAccount:(service-)?)?⟨[^⟩]*⟩$/;
const RETRIED = "poison messages are retried until they are deleted";

export default defineRule({
  code: "missing-grant",
  severity: "error",
  meaning: "The service agent may not publish to a dead-letter topic, or not ack on its source.",

  *subscription(source, context) {
    if (queueOf(source)) yield* judgeGrant(source.path, projectOf(source.path), context);
  },

  *queue(queue, context) {
    if (drainageOf(queue, context).state === "no topic") return;
    // Each project forwards as its own agent.
    for (const project of new Set(queue.sources.map(({ path }) => projectOf(path))))
      yield* judgeGrant(queue.path, project, context);
  },

  fixes: { table: REDEPLOY },
});

function neededOn(resource: string): typeof ON_TOPIC {
  return resource.includes("/subscriptions/") ? ON_SUBSCRIPTION : ON_TOPIC;
}

/** `resource` is a subscription of `project`, or its dead-letter topic. */
function judgeGrant(resource: string, project: string, context: Context): Verdict[] {
  const { facts, tool } = context;
  const { role, act, gcloud } = neededOn(resource);
  const agent = facts.agent(project);
  if (isUnseen(agent)) return [unread(`projects/${project}`, agent)];
  const isAgent = (member: string): boolean => facts.isAgent?.(member, project) ?? member === agent;
  const { isGranted, doubt, mistaken } = standingOn(resource, isAgent, facts);
  if (isGranted) return [];
  const grants = facts.grantsOn(resource);
  if (isUnseen(grants)) return [unread(...unreadableGrants(resource, grants, facts))];

  const flags = [`--member=${agent}`, `--role=${role}`];
  const command = commandLine("gcloud", "pubsub", gcloud, "add-iam-policy-binding", resource, ...flags);
  const fix = tool
    ? addGrant(tool, resource, agent, ownerWithout(isAgent, role, resource, grants))
    : `Grant the agent ${role}`;
  if (doubt) {
    const message = `Dead-lettering needs Pub/Sub's service agent to ${act} it. It has no plain grant for that here, but ${doubt}.`;
    const cause = `Pub/Sub's service agent has no plain grant for dead-lettering here, but ${doubt}.`;
    const settle = tool ? "Run `reliable-pubsub audit` after the deployment, or to be sure now: " : "";
    return [{ message, cause, fix: `${settle}${fix}, which does no harm twice.`, command, isUncertain: true }];
  }

  // Two roots may split the two grants, so only a grant to the wrong account shows that this one belongs in the plan.
  if (context.mayLack && !mistaken) {
    const message = `Nothing in this plan lets Pub/Sub's service agent ${act} it. Without that, ${RETRIED}.`;
    return [notInThePlan({ message, fix: `${fix}.` }, "the agent's grants", "missing-grant", resource, context)];
  }
  const instead = mistaken ? ` The role goes to ${mistaken}, which is not the agent of ${project}.` : "";
  return [{ message: `Pub/Sub's service agent may not ${act} it, so ${RETRIED}.${instead}`, fix: `${fix}.`, command }];
}

/** `owner` would take a separate member's role away again. */
function addGrant(tool: Tool, resource: string, agent: string, owner: Declaration | undefined): string {
  const { role, [tool]: type } = neededOn(resource);
  const how = owner ? `Change ${owner.name} so that it` : `Add a ${type} that`;
  return `${how} gives ${role} to Pub/Sub's service agent, ${agent}`;
}

/** A binding or a policy that sets all the members of `role` on `target`, and leaves the agent out. */
function ownerWithout(
  isAgent: IsAgent,
  role: string,
  target: string,
  grants: readonly Grant[],
): Declaration | undefined {
  const owning = grants.filter(
    (each) =>
      each.resource === target && (each.form === "Policy" || (each.form && each.role === role && !each.condition)),
  );
  const mayList = (each: Grant): boolean =>
    (each.role === role || isUnknown(each.role)) && (isAgent(each.member) || MAY_BE_THE_AGENT.test(each.member));
  return [...groupBy(owning, ({ declaration }) => declaration)].find(([, own]) => !own.some(mayList))?.[0];
}

interface Standing {
  readonly isGranted: boolean;
  /** Why the agent may have the role all the same. */
  readonly doubt?: string;
  /** A member that has the role, and only looks like the agent. */
  readonly mistaken?: string;
}

type IsAgent = (member: string) => boolean;

function standingOn(resource: string, isAgent: IsAgent, facts: Facts): Standing {
  const { role } = neededOn(resource);
  // The project is read first, since a grant there saves a call for each subscription.
  const project = `projects/${projectOf(resource)}`;
  const inherited = facts.grantsOn(project);
  const onProject = isUnseen(inherited)
    ? { isGranted: false, doubt: "the grants on its project need roles/iam.securityReviewer to read" }
    : standingIn(inherited, project, role, isAgent);
  if (onProject.isGranted) return onProject;
  const own = standingIn(facts.grantsOn(resource), resource, role, isAgent);
  return {
    isGranted: own.isGranted,
    doubt: own.doubt ?? onProject.doubt,
    mistaken: own.mistaken ?? onProject.mistaken,
  };
}

/** `grants` are on `target`, or on something that may turn out to be it. */
function standingIn(grants: Answer<readonly Grant[]>, target: string, needed: string, isAgent: IsAgent): Standing {
  if (isUnseen(grants)) return { isGranted: false };
  let doubt: string | undefined;
  let mistaken: string | undefined;
  for (const { resource, role, member, condition } of grants) {
    if (!mayInclude(role, needed)) continue;
    const suffices = includes(role, needed);
    const isNamed = isAgent(member) || ["allUsers", "allAuthenticatedUsers"].includes(member);
    const held = isUnknown(role) ? "a role that is not known yet" : role;
    if (isNamed && resource !== target)
      doubt = `it has ${held} on ${isUnknown(resource) ? "something that is not known yet" : `${resource}, whose ID is not in the plan`}`;
    else if (isNamed && suffices && !condition) {
      const rival = ownerWithout((each) => each === member || isAgent(each), role, target, grants);
      if (!rival) return { isGranted: true };
      doubt = `it has ${role} only while ${rival.name}, which sets all of that role's members, is not applied last`;
    } else if (isNamed)
      doubt = suffices ? `it has ${held} under a condition` : `it has ${held}, which may include that`;
    else if (SET_OF_MEMBERS.test(member)) doubt ??= `it may belong to ${member}, which has ${held}`;
    else if (MAY_BE_THE_AGENT.test(member)) doubt ??= `a member that is not known yet has ${held}`;
    else if (isServiceAgent(member) && resource === target) mistaken = member;
  }
  return { isGranted: false, doubt, mistaken };
}
