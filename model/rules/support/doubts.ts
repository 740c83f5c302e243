// A plan holds one root module or stack, so it cannot prove that something which it lacks does not exist.
import { someOf } from "../../../text/printable";
import { shortName } from "../../paths";
import { isUnknown } from "../../unknown";
import type { Context } from "./context";
import type { Verdict } from "./rule";

/** Makes a doubt of `verdict`, which says what the plan lacks and how to add it. `what` names that in the plural. */
export function notInThePlan(
  verdict: Verdict,
  what: string,
  code: string,
  resource: string,
  context: Context,
): Verdict {
  const { scripts } = context;
  const elsewhere = `Another root or ${scripts.length > 0 ? `the script of ${someOf(scripts)}` : "a script"}`;
  const name = shortName(resource);
  const allow = isUnknown(name) ? code : `${code}:${name}`;
  return {
    message: `${verdict.message} ${elsewhere} may supply it.`,
    cause: `This plan lacks ${what}, so poison messages may be lost. ${elsewhere} may supply them.`,
    fix:
      `${verdict.fix} If it comes from elsewhere, give that plan as another --plan, ` +
      `or confirm it with \`reliable-pubsub audit\` and pass --allow ${allow}. If you have no other root, add --complete.`,
    isUncertain: true,
  };
}
