import { groupBy } from "../../model/group-by";
import type { Rehearsal } from "../../rehearsal";
import { COLUMNS, type Cell, type Column } from "../../rehearsal/cells";
import { printable, someOf } from "../../text/printable";
import { describeResources } from "../inventory";
import { count, paint, print, printTable } from "../output";
import { describeUnknowns } from "./check";

const HEADS: Record<Column, string> = {
  order: "Events",
  deadLetter: "Poison",
  depthAlert: "Depth alert",
  ageAlert: "Stopped: age alert",
  replay: "Replay",
  recovery: "Alerts",
};
const STYLES = {
  passed: { mark: "✓", colour: "green" },
  failed: { mark: "✗", colour: "red" },
  "not-applicable": { mark: "-", colour: "dim" },
  "cannot-tell": { mark: "?", colour: "cyan" },
} as const;

/** `stack` is undefined for a plan. */
export function showRehearsal(stack: string | undefined, rehearsal: Rehearsal): void {
  const { rows, inventory, mockedOnly, standIns, unseen, leftOut, refused } = rehearsal;
  print(
    `${stack ? `Stack ${paint("bold", stack)}` : "The plan"}, deployed into the local sandbox (a model, not Google Cloud):`,
  );
  print(describeResources(inventory));
  if (mockedOnly.length > 0) print(`Not modelled, so only mocked: ${[...new Set(mockedOnly)].join(", ")}`);
  for (const line of describeUnknowns(standIns)) print(`Has a stand-in: ${printable(line)}`);
  for (const what of unseen) print(`Not seen: ${printable(what)}`);
  for (const [why, all] of groupBy(leftOut, (each) => each.why))
    print(printable(`Left out: ${someOf(all.map(({ what }) => what))}. ${why}`));
  for (const refusal of refused) print(`${paint("red", "✗")} Google would refuse ${printable(refusal)}`);
  print();
  if (rows.length === 0) {
    print("It declares no subscription, so there is no path to rehearse.");
    return;
  }
  const styled = ({ status, text }: Cell) => ({
    text: `${STYLES[status].mark} ${text}`,
    colour: STYLES[status].colour,
  });
  printTable(
    ["Subscription", ...COLUMNS.map((column) => HEADS[column])],
    rows.map(({ subscription, cells }) => [subscription, ...COLUMNS.map((column) => styled(cells[column]))]),
  );
  print();
  showDetails(rehearsal);
}

function showDetails({ rows }: Rehearsal): void {
  const all = rows.flatMap(({ subscription, cells }) =>
    COLUMNS.map((column) => ({ subscription, column, ...cells[column] })),
  );
  const byStatus = groupBy(all, ({ status }) => status);
  for (const status of ["not-applicable", "cannot-tell"] as const) {
    const { mark, colour } = STYLES[status];
    const lines = new Set(byStatus.get(status)?.map(({ text, detail }) => `${mark} ${text}: ${detail}`));
    for (const line of lines) print(paint(colour, printable(line)));
  }
  for (const { subscription, column, text, detail } of byStatus.get("failed") ?? []) {
    const line = `${subscription}, ${HEADS[column].toLowerCase()}: ${text}. Likely cause: ${detail}.`;
    print(`${paint("red", "✗")} ${printable(line)}`);
  }
  const total = (status: Cell["status"]): number => byStatus.get(status)?.length ?? 0;
  const tally = [
    `${count(total("passed"), "check")} passed`,
    `${total("failed")} failed`,
    `${total("not-applicable")} did not apply`,
    ...(total("cannot-tell") > 0 ? [`${total("cannot-tell")} cannot tell`] : []),
  ];
  print(`${tally.join(", ")}.`);
}
