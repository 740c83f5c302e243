// For the rules about a policy that every subscription needs, unless it is a drain or a job reads it.
import { SUBSCRIPTION } from "../../settings";
import { isAttached, type Subscription } from "../../topology";
import type { Context } from "./context";
import { notKnownYet, type Verdict } from "./rule";

/** Yields `verdict` if the subscription surely lacks the policy and needs it, and a doubt if it may. */
export function* whenLacking(
  policy: "retry" | "deadLetter",
  subscription: Subscription,
  context: Context,
  verdict: Verdict,
): Iterable<Verdict> {
  const isDrain = context.isDrain(subscription);
  if (subscription[policy] || isDrain || !isAttached(subscription)) return;
  // Dataflow supports neither policy.
  if (context.jobInputs.has(subscription.path)) return;
  if (subscription.unknown[policy]) yield notKnownYet(`Its ${SUBSCRIPTION[policy].field} is not known yet.`);
  else if (isDrain === undefined)
    yield notKnownYet("It lacks a policy that only a drain can do without, and whether it is one is not known yet.");
  else yield verdict;
}
