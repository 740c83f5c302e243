// Each case is one configuration, and expected.yaml has what `check` and `rehearse` must make of it.
// TABLE_CASES names another folder like ../stack/cases.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { rehearse } from "../../../rehearsal";
import { readPlanToRehearse } from "../../../rehearsal/reading";
import { checkPlan } from "../../../review/check-plan";
import { tempFolder } from "../../support/project";
import { firstPlan } from "./tools";

/** A case is NAME.tf, or a folder NAME if it has modules. Each file goes to its path in the one root. */
const FILES = [join(__dirname, "../stack/cases"), process.env.TABLE_CASES ?? []].flat().flatMap((folder) =>
  readdirSync(join(folder, "plans"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".tf"))
    .map((file) => [file.replace(/^([^/]+)\.tf$/, "$1/main.tf"), readFileSync(join(folder, "plans", file), "utf8")]),
);
const CASES = [...new Set(FILES.map(([path]) => path.split("/")[0]))];

const EXPECTED = parse(readFileSync(join(__dirname, "expected.yaml"), "utf8"));

/** The plan that one module would have by itself. */
function only(module: string, plan: any) {
  const address = `module.${module}`;
  const states = plan.prior_state?.values.root_module.child_modules ?? [];
  return {
    planned_values: {},
    resource_changes: plan.resource_changes.filter((each) => each.address.startsWith(`${address}.`)),
    prior_state: { values: { root_module: states.find((each) => each.address === address) } },
    configuration: { root_module: { module_calls: { [module]: plan.configuration.root_module.module_calls[module] } } },
  };
}

/** The instances of one block count once. */
function brief(findings: readonly any[]) {
  const nameIn = (address: string) => /google_\w+\.(\w+)/.exec(address)?.[1];
  return [...new Set(findings.map(({ severity, code, address }) => `${severity} ${code} ${nameIn(address)}`))].sort();
}

describe("other people's configurations", () => {
  let plan: object;
  // They are modules of one root, so that OpenTofu runs once.
  before(async () => {
    plan = await firstPlan({
      "main.tf": CASES.map((name) => `module "${name}" { source = "./${name}" }`).join("\n"),
      ...Object.fromEntries(FILES),
    });
  });

  for (const name of CASES) {
    it(`get their expected result: ${name}`, async () => {
      const { finds, errorsIfComplete = [], says = [], plays } = EXPECTED[name] ?? {};
      assert.ok(finds && plays, `add ${name}, with its finds and plays, to tests/external/plans/expected.yaml`);
      const file = join(tempFolder({ "plan.json": JSON.stringify(only(name, plan)) }), "plan.json");

      const { findings } = await checkPlan([file], {});
      assert.deepEqual(brief(findings), finds.toSorted());
      const added: string[] = errorsIfComplete.map((each) => `error ${each}`);
      const errorsAmong = (all: string[]) => all.filter((each) => each.startsWith("error"));
      assert.deepEqual(
        errorsAmong(brief((await checkPlan([file], { complete: true })).findings)),
        [...errorsAmong(finds), ...added].sort(),
      );
      const said = findings.map(({ message, fix }) => `${message} ${fix}`).join("\n");
      for (const words of says) assert.ok(said.includes(words), `${words}\n${said}`);
      assert.doesNotMatch(said, /⟨/);

      const { rows } = await rehearse((await readPlanToRehearse([file])).reading);
      const observed = rows.map(({ subscription, cells }) => {
        const statuses = ["deadLetter", "depthAlert", "ageAlert"].map((column) => [column, cells[column].status]);
        const applicable = statuses.filter(([, status]) => status !== "not-applicable");
        return [subscription.split(".").at(-1), Object.fromEntries(applicable)];
      });
      assert.deepEqual(Object.fromEntries(observed), plays);
    });
  }
});
