// The rules for two rows of which one takes over from the other.
import { groupBy } from "../../model/group-by";
import { leftBehind } from "../../model/matching-attributes";
import { shortName } from "../../model/paths";
import { identityOf, isStrictlyOrdered, type ResolvedSubscription, type ResolvedTable } from "../../model/resolved";
import { DELIVERY_KEYS, deliveryOf } from "../../model/topology";
import type { Report } from "../problems";
import type { Scope } from "./scope";

export function checkMovingRows({ subscriptions }: ResolvedTable, { prefix, report }: Scope): void {
  const byName = new Map(subscriptions.map((row) => [row.name, row]));
  const lines = groupBy(subscriptions, identityOf);
  for (const row of subscriptions.filter(({ formerly }) => formerly)) {
    const at = ["subscriptions", row.row];
    const [rival] = lines
      .get(identityOf(row))!
      .filter((other) => other !== row && !follows(row, other) && !follows(other, row));
    if (rival)
      report.error(
        [...at, "formerly"],
        `${rival.row} has the same oldest name, so one would drop the other's events as repeats; list it here, or remove one`,
      );
    for (const old of row.formerly!.flatMap((name) => byName.get(name) ?? [])) {
      const whole = [...(old.formerly ?? []), old.name];
      if (whole.some((name, index) => row.formerly![index] !== name))
        report.error(
          [...at, "formerly"],
          `start it with every name that ${old.row} has had: ${whole.map((name) => name.slice(prefix.length)).join(", ")}`,
        );
      checkPair(old, row, report);
    }
  }
}

const follows = (row: ResolvedSubscription, old: ResolvedSubscription): boolean =>
  Boolean(row.formerly?.includes(old.name));

function checkPair(old: ResolvedSubscription, row: ResolvedSubscription, report: Report): void {
  const at = ["subscriptions", row.row];
  const method = DELIVERY_KEYS.find((each) => row[each]);
  if (old.topic !== row.topic)
    report.error([...at, "topic"], `a move stays on its topic, and ${old.row} reads ${shortName(old.topic)}`);
  if (old.deadLetter && old.deadLetter.topic !== row.deadLetter?.topic)
    report.error(
      [...at, "deadLetter", "topic"],
      `the dead letters of ${old.row} would be left behind; give this row the same queue, ${old.deadLetter.topic}`,
    );
  if (method && deliveryOf(old) !== "pull")
    report.error(
      [...at, method],
      `${old.row} still delivers; leave this out until \`migrate ${row.name}\` says to move it`,
    );
  if (isStrictlyOrdered(old) && old.deadLetter && !isStrictlyOrdered(row)) {
    const stranded = `events that wait in the store of ${old.row} would never run`;
    const fix = `keep strict order here too, or first deploy strictOrder: false on ${old.row}, once no key is blocked`;
    // A row that does not write the key may have a consumer that saves no events.
    if (old.strictOrder) report.error([...at, "strictOrder"], `${stranded}; ${fix}`);
    else report.note([...at, "strictOrder"], `if its consumer uses the client, ${stranded}; ${fix}`);
  }
  const left = leftBehind(old.rowFilter, row.rowFilter);
  if (left) report.note([...at, "filter"], `it is narrower than that of ${old.row}, and leaves behind ${left}`);
}
