// PROTOC_SEED picks other edits.
import assert from "node:assert/strict";
import fc from "fast-check";
import { checkDefinition } from "../../model/schemas";
import { refusalOf } from "../../text/errors";
import { run, tempFolder } from "../support/project";
import { INVALID, VALID } from "../support/protobuf";

const weTake = (definition: string) => !refusalOf(() => checkDefinition({ type: "protobuf", definition }));

async function takenByProtoc(definitions: string[]) {
  const cwd = tempFolder(Object.fromEntries(definitions.map((text, index) => [`${index}.proto`, text])));
  const taken: string[] = [];
  for (const [index, text] of definitions.entries())
    if ((await run("protoc", ["--descriptor_set_out=out", `${index}.proto`], { cwd })).code === 0) taken.push(text);
  return taken;
}

const tokensOf = (text: string) => text.match(/\/\/.*\n|"[^"]*"|[\w.-]+|\S/g)!;
const WORDS = [...new Set([...VALID, ...INVALID].flatMap(tokensOf))];

/** A valid definition with one token dropped, replaced or added. */
const edited = fc
  .tuple(fc.constantFrom(...VALID), fc.nat(), fc.nat(1), fc.array(fc.constantFrom(...WORDS), { maxLength: 1 }))
  .map(([text, at, dropped, added]) => {
    const tokens = tokensOf(text);
    return tokens.toSpliced(at % tokens.length, dropped, ...added).join(" ");
  });

describe("a protobuf schema", () => {
  it("is judged as protoc judges it, at each edge of the language", async () => {
    assert.deepEqual(await takenByProtoc([...VALID, ...INVALID]), VALID);
    assert.deepEqual([...VALID, ...INVALID].filter(weTake), VALID);
  });

  it("is refused after any small edit for which protoc refuses it", async () => {
    const all = fc.sample(edited, { seed: Number(process.env.PROTOC_SEED ?? 1), numRuns: 6000, unbiased: true });
    const ours = [...new Set(all)].filter(weTake);
    assert.ok(ours.length > 100);
    const theirs = new Set(await takenByProtoc(ours));
    assert.deepEqual(
      ours.filter((text) => !theirs.has(text)),
      [],
    );
  });
});
