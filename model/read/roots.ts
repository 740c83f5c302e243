// Several root modules or stacks, as the one topology that they make in Google Cloud.
import { projectIdsIn, withProjectIds } from "../projects";
import { numberOf, type Declared } from "../topology";
import { isUnknown, markedAs, replaceUnknowns } from "../unknown";
import type { ToolPlan } from "./tool-plan";

/** `plans` is by the name of each one's file. */
export function joinRoots(plans: ReadonlyMap<string, ToolPlan>): ToolPlan {
  const all = [...plans.values()];
  const side = (name: "before" | "after"): Declared[] =>
    [...plans].flatMap(([file, plan]) =>
      plan[name].map((each) => ({ ...(plans.size > 1 ? inRoot(file, each) : each), tool: plan.tool })),
    );
  const [before, after] = [side("before"), side("after")];
  const ids = projectIdsIn([...before, ...after]);
  return {
    tool: all[0]?.tool ?? "terraform",
    before: withProjectIds(before, ids),
    after: withProjectIds(after, ids),
    failure: all.find(({ failure }) => failure)?.failure,
    lacks: all.find(({ lacks }) => lacks)?.lacks,
    scripts: all.flatMap(({ scripts }) => scripts),
    unseen: [...new Set(all.flatMap(({ unseen }) => unseen))],
  };
}

/** Two roots may use one address, and so one mark, for different things. A project's number is the same in all. */
function inRoot(file: string, declared: Declared): Declared {
  const prefix = `${file}:`;
  const anyNumber = numberOf("").slice(0, -1);
  const inputs = JSON.parse(JSON.stringify(declared.inputs), (_, value: unknown) =>
    isUnknown(value)
      ? replaceUnknowns(String(value), (mark) => (mark.startsWith(anyNumber) ? mark : markedAs(prefix, mark)))
      : value,
  );
  return { ...declared, address: prefix + declared.address, name: prefix + declared.name, inputs };
}
