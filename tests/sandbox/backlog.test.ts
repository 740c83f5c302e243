import assert from "node:assert/strict";
import fc from "fast-check";
import { Backlog, type BacklogEntry } from "../../sandbox/pubsub/backlog";

describe("sandbox: backlog", () => {
  it("loses nothing and skips nothing within a key, whatever consumers do", () => {
    const steps = fc.array(fc.tuple(fc.constantFrom("add", "take", "ack", "nack", "drop"), fc.nat(50)), {
      size: "large",
    });
    const property = fc.property(steps, (script) => {
      const leased = new Set<BacklogEntry>();
      const backlog = new Backlog(
        () => 0.4,
        (entry) => leased.delete(entry),
      );
      const unsettled = new Set<number>();
      const keys: string[] = [];
      const numberOf = (entry: BacklogEntry) => entry.stored.storedAt;
      const take = (messages: number) => {
        const taken = backlog.take({ messages, bytes: Infinity, perKey: messages });
        for (const entry of taken) {
          assert(!leased.has(entry));
          const key = keys[numberOf(entry)];
          const earlier = [...unsettled].filter((n) => key && keys[n] === key && n < numberOf(entry));
          for (const n of earlier) assert(taken.slice(0, taken.indexOf(entry)).some((each) => numberOf(each) === n));
          leased.add(entry);
        }
      };
      const ack = (entry: BacklogEntry) => {
        unsettled.delete(numberOf(entry));
        backlog.ack(entry);
      };

      for (const [action, n] of script) {
        const entry = [...leased][n % leased.size];
        if (action === "add") {
          unsettled.add(keys.length);
          backlog.add(
            { message: {}, bytes: 1, sequence: keys.length, storedAt: keys.length },
            (keys[keys.length] = ["", "a", "b"][n % 3]!),
          );
        } else if (action === "take") {
          backlog.wake(n);
          take((n % 4) + 1);
        } else if (entry && action === "ack") ack(entry);
        else if (entry && action === "nack") backlog.retry(entry, n);
        else if (entry) {
          unsettled.delete(numberOf(entry));
          backlog.remove(entry);
        }
      }
      do {
        leased.forEach(ack);
        backlog.wake(50);
        take(1000);
      } while (leased.size > 0);
      assert.deepEqual([unsettled.size, backlog.depth], [0, 0]);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
