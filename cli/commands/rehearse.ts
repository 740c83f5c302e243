import type { Command } from "commander";
import { groupBy } from "../../model/group-by";
import { shortName } from "../../model/paths";
import { readDeclared } from "../../model/read/declared";
import { rehearse, type Rehearsal, type Rehearsed } from "../../rehearsal";
import { CHECKS, type Cell, type Check } from "../../rehearsal/stage";
import { refusalsOf } from "../../review/check-plan";
import { planOption, readWholePlan } from "../../review/plan-file";
import { readStack, requireWhole } from "../../review/program";
import { openStack, STACK_FLAG } from "../../review/program/stacks";
import { printable } from "../../text/printable";
import { countResources, describeResources } from "../inventory";
import { count, paint, print, printJson, printTable } from "../output";
import { progressBar, whileWorking } from "../progress";
import { describeUnknowns } from "../reports/check";

const HEADS: Record<Check, string> = {
  order: "Events",
  deadLetter: "Poison",
  depthAlert: "Depth alert",
  ageAlert: "Stopped: age alert",
  replay: "Replay",
  recovery: "Alerts",
};
const MARKS = {
  passed: ["✓", "green"],
  failed: ["✗", "red"],
  "not-applicable": ["-", "dim"],
  "cannot-tell": ["?", "cyan"],
} as const;

interface Options {
  readonly stack?: string;
  readonly plan?: string;
  readonly only?: string[];
  readonly strict?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .option(STACK_FLAG, "the stack to rehearse (default: prod, or the only one)")
    .addOption(planOption())
    .option("--only <row...>", "play only these subscriptions")
    .option("--strict", "also fail where it cannot tell")
    .option("--json", "print every observation as JSON")
    .action(async (options: Options) => {
      // Google's client would otherwise look for a metadata server, even on its way to loopback.
      process.env.METADATA_SERVER_DETECTION = "none";
      const { stack, reading } = await read(options);
      const bar = progressBar();
      const result = await rehearse(reading, (...step) => bar.update(...step), options.only).finally(() => bar.stop());
      const { inventory, ...seen } = result;
      const fails = ({ status }: Cell): boolean =>
        status === "failed" || (status === "cannot-tell" && Boolean(options.strict));
      const ok = !seen.rows.some(({ cells }) => Object.values(cells).some(fails));
      if (options.json) printJson({ ok, stack, ranOn: "sandbox", resources: countResources(inventory), ...seen });
      else show(stack, result);
      if (!ok) process.exitCode = 1;
    });
}

async function read(options: Options): Promise<{ stack?: string; reading: Rehearsed }> {
  if (!options.plan) {
    const { stack, directory } = openStack(options.stack);
    return {
      stack: stack.name,
      reading: requireWhole(await whileWorking("running the program", readStack(stack, directory))),
    };
  }
  const plan = await readWholePlan(options.plan);
  const refusals = refusalsOf(plan, readDeclared(plan.after)).map(
    ({ resource, fix }) => `\n  ${shortName(resource)}: ${fix}`,
  );
  if (refusals.length > 0) throw new Error(`Google would refuse the plan:${refusals.join("")}`);
  return { reading: { declared: plan.after, tables: [], unseen: plan.unseen } };
}

function show(stack: string | undefined, { rows, inventory, mockedOnly, standIns, unseen }: Rehearsal): void {
  print(
    `${stack ? `Stack ${paint("bold", stack)}` : "The plan"}, deployed into the local sandbox (a model, not Google Cloud):\n${describeResources(inventory)}`,
  );
  if (mockedOnly.length > 0) print(`Not modelled, so only mocked: ${[...new Set(mockedOnly)].join(", ")}`);
  for (const line of describeUnknowns(standIns)) print(`Has a stand-in: ${printable(line)}`);
  for (const what of unseen) print(`Not seen: ${printable(what)}`);
  if (rows.length === 0) return print("\nIt declares no subscription, so there is no path to rehearse.");
  print();
  printTable(
    ["Subscription", ...CHECKS.map((check) => HEADS[check])],
    rows.map(({ subscription, cells }) => [
      subscription,
      ...CHECKS.map((check) => cells[check]).map(({ status, text }) => ({
        text: `${MARKS[status][0]} ${text}`,
        colour: MARKS[status][1],
      })),
    ]),
  );
  print();
  const all = rows.flatMap(({ subscription, cells }) =>
    CHECKS.map((check) => ({ subscription, check, ...cells[check] })),
  );
  const by = groupBy(all, ({ status }) => status);
  for (const status of ["not-applicable", "cannot-tell"] as const) {
    const [mark, colour] = MARKS[status];
    for (const line of new Set(by.get(status)?.map(({ text, detail }) => `${mark} ${text}: ${detail}`)))
      print(paint(colour, printable(line)));
  }
  for (const { subscription, check, text, detail } of by.get("failed") ?? []) {
    print(
      `${paint("red", "✗")} ${printable(`${subscription}, ${HEADS[check].toLowerCase()}: ${text}. Likely cause: ${detail}.`)}`,
    );
  }
  const total = (status: Cell["status"]): number => by.get(status)?.length ?? 0;
  const untold = total("cannot-tell") > 0 ? `, ${total("cannot-tell")} cannot tell` : "";
  print(
    `${count(total("passed"), "check")} passed, ${total("failed")} failed, ${total("not-applicable")} did not apply${untold}.`,
  );
}
