import assert from "node:assert/strict";
import fc from "fast-check";
import { matches, parseFilter, tidyFilter } from "../../model/filter";
import { attributesThatPass } from "../../model/matching-attributes";
import { readReplayClause, replayAddress, withReplayClause } from "../../model/replay-filter";
import { compileFilter } from "../../sandbox/pubsub/filter";
import { Refusal } from "../../text/errors";
import { errorsOf, oneRow, rowOf, SEEDED } from "../support/table";

const key = fc.constantFrom("a", "b", "x.y");
const value = fc.constantFrom("", "1", "12", 'q"', ") OR (", "é  é");
const attributes = fc.dictionary(key, value);
const quote = JSON.stringify;

/** A filter's text, with what it means as a function, built without the parser. */
const { filter } = fc.letrec<any>((tie) => ({
  filter: fc.oneof(
    { maxDepth: 2 },
    fc.tuple(key, value, fc.nat(3)).map(([name, text, kind]) => {
      const written = /^\w+$/.test(name) ? name : quote(name);
      return [
        { text: `attributes:${written}`, holds: (given) => name in given },
        { text: `attributes.${written} = ${quote(text)}`, holds: (given) => given[name] === text },
        { text: `attributes.${written}!=${quote(text)}`, holds: (given) => given[name] !== text },
        { text: `hasPrefix(attributes.${written}, ${quote(text)})`, holds: (given) => !!given[name]?.startsWith(text) },
      ][kind];
    }),
    tie("filter").map((inner) => ({ text: `NOT (${inner.text})`, holds: (given) => !inner.holds(given) })),
    fc.tuple(tie("filter"), tie("filter"), fc.boolean()).map(([left, right, both]) => ({
      text: `(${left.text}) ${both ? "AND" : "OR"} (${right.text})`,
      holds: (given) => [left, right][both ? "every" : "some"]((side) => side.holds(given)),
    })),
  ),
}));
const short = filter.filter(({ text }) => Buffer.byteLength(text) <= 172);

describe("a filter", () => {
  it("means what its text says", () => {
    const holds = ({ text, holds }, given) => matches(parseFilter(text), given) === holds(given);
    fc.assert(fc.property(short, attributes, holds), SEEDED);
  });

  it("is accepted and understood by the table's parser exactly as by the sandbox's", () => {
    const piece = fc.constantFrom(
      ..."a A 4 1 é 😀 ' \" \\ \\x41 \\101 \\u0041 \\U00000041 \\U00110000 \\n \\q \\400 \\x4".split(" "),
    );
    const literal = fc
      .tuple(fc.constantFrom('"', "'"), fc.array(piece, { maxLength: 2 }))
      .map(([mark, parts]) => mark + parts.join("") + mark);
    const name = fc.oneof(fc.constantFrom("a", "A", "a-b", "_", "1", "NOT", "é"), literal);
    const comparison = fc.tuple(name, literal, fc.nat(3)).map(
      ([k, v, kind]) =>
        [
          ["attributes", ":", k],
          ["attributes", ".", k, "=", v],
          ["attributes", ".", k, "!=", v],
          ["hasPrefix", "(", "attributes", ".", k, ",", v, ")"],
        ][kind],
    );
    const glue = fc.constantFrom(
      ...["AND", "AND", "OR", "AND NOT", "OR -", "and", "NOT", ") AND (", "==", ""].map((words) => words.split(" ")),
    );
    const texts = fc
      .tuple(
        fc.constantFrom<string[][]>([], [], ["NOT"], ["-"], ["("]),
        comparison,
        fc.array(fc.tuple(glue, comparison), { maxLength: 2 }),
        fc.constantFrom(" ", " ", ""),
      )
      .map(([start, first, rest, space]) => [start, first, rest, start[0] === "(" ? ")" : []].flat(3).join(space));
    const samples = [{}, { a: "A" }, { A: "AA" }, { a: "", A: "\n" }, { "a-b": "a", 1: "é" }];
    const verdicts = (compile: () => (given: any) => boolean) => {
      try {
        return samples.map(compile());
      } catch {
        return "refused";
      }
    };
    let accepted = 0;
    const agree = (text: string) => {
      const ours = verdicts(() => matches.bind(null, parseFilter(text)));
      assert.deepEqual(
        ours,
        verdicts(() => compileFilter(text)),
      );
      accepted += Number(ours !== "refused");
    };
    fc.assert(fc.property(texts, agree), { ...SEEDED, numRuns: 3000 });
    assert.ok(accepted > 300 && accepted < 2700, `${accepted} of 3,000 were accepted`);
    assert.ok(matches(parseFilter(String.raw`attributes.a = "\x41" AND attributes.a = '\101'`), { a: "A" }));
  });

  it("is parsed or refused, whatever its tokens", () => {
    const tokens = ["attributes", ".", ":", "a", "=", "!=", '"x"', '"', "(", ")", "NOT", "AND", "OR", "hasPrefix", ","];
    const holds = (parts) => {
      try {
        return "op" in parseFilter(parts.join(" "));
      } catch (error) {
        return error instanceof Refusal;
      }
    };
    fc.assert(fc.property(fc.array(fc.constantFrom(...tokens)), holds), { ...SEEDED, numRuns: 3000 });
  });

  it("is the same when it is wrapped over lines", () => {
    assert.equal(
      tidyFilter('attributes:a\r\n   AND attributes.b = "x  y"\n'),
      'attributes:a AND attributes.b = "x  y"',
    );
    assert.equal(rowOf({ filter: " \n" }).rowFilter, undefined);
  });

  it("gives the rehearsal attributes that pass it, if any can", () => {
    const holds = ({ text, holds }, given) => {
      const found = attributesThatPass(text);
      return found ? holds(found) : !holds(given);
    };
    fc.assert(fc.property(short, attributes, holds), SEEDED);
  });

  it("has 172 bytes with the replay clause, and 256 without", () => {
    const ofLength = (bytes) => `attributes.a = "${"x".repeat(bytes - 17)}"`;
    assert.equal(Buffer.byteLength(rowOf({ filter: ofLength(172) }).filter!), 256);
    assert.match(errorsOf(oneRow({ filter: ofLength(173) }))[0], /shorten it by 1 byte/);
    assert.equal(rowOf({ filter: ofLength(256), isolateReplays: false }).filter, ofLength(256));
    assert.match(errorsOf(oneRow({ filter: ofLength(257), isolateReplays: false }))[0], /257 bytes/);
  });
});

describe("the replay clause", () => {
  const topic = "projects/demo-test/topics/jobs";
  const own = replayAddress(topic, "projects/demo-test/subscriptions/jobs-sub");

  // Filters cannot be edited, so another value here would replace every user's subscriptions.
  it("never changes", () => {
    assert.equal(rowOf({}).filter, 'attributes.deliverTo_891cf7 = "03fc6fc4" OR NOT attributes:deliverTo_891cf7');
    assert.equal(
      rowOf({ filter: "attributes:a" }).filter,
      'attributes.deliverTo_891cf7 = "03fc6fc4" OR (NOT attributes:deliverTo_891cf7 AND (attributes:a))',
    );
  });

  it("lets in the row's own replays and no sibling's, and leaves other messages to the row's filter", () => {
    const holds = ({ text, holds }, given) => {
      const live = withReplayClause(own, text);
      const passes = (token) => matches(parseFilter(live), { ...given, ...(token && { [own.key]: token }) });
      assert.deepEqual([own.token, "00000000", ""].map(passes), [true, false, holds(given)]);
      assert.deepEqual(readReplayClause(live), { ...own, rowFilter: text });
    };
    fc.assert(fc.property(short, attributes, holds), SEEDED);
  });
});
