import { someOf } from "../../text/printable";
import { groupBy } from "../group-by";
import { isStrictlyOrdered, type ResolvedSubscription } from "../resolved";
import { defineRule } from "./support/rule";

// Only a note, since only the table's author knows whether a row's consumer uses the client.
export default defineRule({
  code: "no-backstop",
  severity: "note",
  meaning: "An ordered row does not write `strictOrder`, so Google's own policy can dead-letter an event out of turn.",

  *table({ subscriptions }) {
    const undecided = subscriptions.filter((row) => isStrictlyOrdered(row) && row.strictOrder === undefined);
    for (const [advice, rows] of groupBy(undecided, adviceFor))
      yield { message: `strictOrder is not written on ${someOf(rows.map(({ row }) => row))}. ${advice}` };
  },
});

function adviceFor({ deadLetter, push }: ResolvedSubscription): string {
  if (!deadLetter)
    return "With no dead-letter topic the client refuses to start; switch deadLetter on, or write false.";
  const risk = push
    ? "The client's push handler does not start without a backstop"
    : "Google can then dead-letter an event before the client has saved it, and its key goes on";
  return `${risk}. Write true where the consumer uses the client, for a backstop of 100 attempts, or else false.`;
}
