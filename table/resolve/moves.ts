// The errors of two rows of which one takes over from the other.
import { groupBy } from "../../model/group-by";
import { leftBehind } from "../../model/matching-attributes";
import { shortName } from "../../model/paths";
import { identityOf, isStrictlyOrdered, type ResolvedSubscription, type ResolvedTable } from "../../model/resolved";
import { DELIVERY_KEYS, deliveryOf } from "../../model/topology";
import type { Report } from "../problems";
import type { Scope } from "./scope";

export function checkMovingRows({ subscriptions }: ResolvedTable, { prefix, report }: Scope): void {
  const byName = new Map(subscriptions.map((row) => [row.name, row]));
  const byIdentity = groupBy(subscriptions, identityOf);
  for (const heir of subscriptions) {
    const { formerly } = heir;
    if (!formerly) continue;
    const at = ["subscriptions", heir.row, "formerly"];
    const rival = byIdentity
      .get(identityOf(heir))
      ?.find((other) => other !== heir && !follows(heir, other) && !follows(other, heir));
    if (rival) {
      const fault = `${rival.row} has the same oldest name, so one would drop the other's events as repeats`;
      report.error(at, `${fault}; list it here, or remove one`);
    }
    for (const old of formerly.flatMap((name) => byName.get(name) ?? [])) {
      const history = [...(old.formerly ?? []), old.name];
      if (history.some((name, index) => formerly[index] !== name)) {
        const names = history.map((name) => name.slice(prefix.length)).join(", ");
        report.error(at, `start it with every name that ${old.row} has had: ${names}`);
      }
      checkPair(old, heir, report);
    }
  }
}

function follows(heir: ResolvedSubscription, old: ResolvedSubscription): boolean {
  return Boolean(heir.formerly?.includes(old.name));
}

function checkPair(old: ResolvedSubscription, heir: ResolvedSubscription, report: Report): void {
  const at = (...key: string[]): string[] => ["subscriptions", heir.row, ...key];
  if (old.topic !== heir.topic)
    report.error(at("topic"), `a move stays on its topic, and ${old.row} reads ${shortName(old.topic)}`);

  if (old.deadLetter && old.deadLetter.topic !== heir.deadLetter?.topic) {
    const fix = `give this row the same queue, ${old.deadLetter.topic}`;
    report.error(at("deadLetter", "topic"), `the dead letters of ${old.row} would be left behind; ${fix}`);
  }

  const delivery = DELIVERY_KEYS.find((key) => heir[key]);
  if (delivery && deliveryOf(old) !== "pull") {
    const fix = `leave this out until \`migrate ${heir.name}\` says to move it`;
    report.error(at(delivery), `${old.row} still delivers; ${fix}`);
  }

  if (isStrictlyOrdered(old) && old.deadLetter && !isStrictlyOrdered(heir)) {
    const stranded = `events that wait in the store of ${old.row} would never run`;
    const fix = `keep strict order here too, or first deploy strictOrder: false on ${old.row}, once no key is blocked`;
    // A row that does not write the key may have a consumer that saves no events.
    if (old.strictOrder) report.error(at("strictOrder"), `${stranded}; ${fix}`);
    else report.note(at("strictOrder"), `if its consumer uses the client, ${stranded}; ${fix}`);
  }

  const missed = leftBehind(old.rowFilter, heir.rowFilter);
  if (missed) report.note(at("filter"), `it is narrower than that of ${old.row}, and leaves behind ${missed}`);
}
