import assert from "node:assert/strict";
import { toMarkdown } from "../../cli/reports/diff";
import { compare } from "../../model/compare";
import { blocks } from "../../review/changes";
import { topologyOf } from "../../table/expand";
import { errorsOf, oneRow, planOf, resolve } from "../support/table";

const withSchema = (schema: object) => oneRow({}, { topics: { jobs: { schema } } });
const avro = (...fields: object[]) => ({
  type: "avro",
  definition: JSON.stringify({ type: "record", name: "Job", fields }),
});
const proto = (body: string) => ({ type: "protobuf", definition: `syntax = "proto2"; message Job { ${body} }` });
const id = { name: "id", type: "long" };

describe("a schema", () => {
  for (const [why, schema] of Object.entries({
    "a JSON Schema": { type: "avro", definition: '{"type":"object","properties":{}}' },
    "a table's columns": { type: "avro", definition: '[{"name":"id","type":"STRING"}]' },
    "a hyphen in a field's name": avro({ name: "job-id", type: "string" }),
    "a field twice": avro(id, id),
    "an Avro type that nothing defines": avro({ name: "at", type: "Moment" }),
    "a protobuf type that nothing defines": proto("optional Moment at = 1;"),
    "the field number 0": proto("optional string id = 0;"),
    "a proto3 enum that starts at 1": {
      type: "protobuf",
      definition: 'syntax = "proto3"; message Job { enum E { A = 1; } }',
    },
    "an import": { type: "protobuf", definition: 'import "other.proto"; message Job {}' },
  }))
    it(`is refused for ${why}`, () => {
      assert.match(
        errorsOf(withSchema(schema)).join("\n"),
        /^topics.jobs.schema.definition: that is not a valid [^\n]+$/,
      );
    });

  it("is accepted with a note where our parser is not the judge", () => {
    for (const schema of [
      { type: "protobuf", definition: 'edition = "2024"; message Job { string id = 1; }' },
      { type: "avro", definition: `/* One job. */ ${avro(id).definition}` },
    ])
      assert.deepEqual(
        resolve(withSchema(schema)).problems.map(({ severity }) => severity),
        ["note"],
      );
  });

  it("is one resource for the topics that share its name, which must agree on it", () => {
    const topics = (second: object) => ({
      topics: { jobs: { schema: { ...avro(id), name: "job" } }, mail: { schema: { ...second, name: "job" } } },
    });
    assert.deepEqual(
      topologyOf(planOf(oneRow({}, topics(avro(id))))).schemas.map(({ path }) => path),
      ["projects/demo-test/schemas/job"],
    );
    assert.match(errorsOf(oneRow({}, topics(avro()))).join(), /topics.mail.schema: jobs has another definition/);
  });
});

describe("an edit of a schema", () => {
  const diff = (before: object, after: object) =>
    compare(topologyOf(planOf(withSchema(before))), topologyOf(planOf(withSchema(after))));

  for (const [why, before, after, said] of [
    ["long to string", avro(id), avro({ ...id, type: "string" }), /Google refuses as a revision/],
    ["a new Avro field without a default", avro(id), avro(id, { name: "n", type: "int" }), /Google refuses/],
    [
      "another protobuf type",
      proto("optional int64 id = 1;"),
      proto("optional string id = 1;"),
      /int64 id = 1.* becomes/,
    ],
    ["another protobuf number", proto("optional int64 id = 1;"), proto("optional int64 id = 2;"), /becomes/],
    ["a new required field", proto(""), proto("required int64 id = 1;"), /comes or goes/],
    [
      "a nested type",
      proto("message A { optional int32 n = 1; } optional A a = 1;"),
      proto("message A { optional bool n = 1; } optional A a = 1;"),
      /becomes/,
    ],
    ["Avro to protobuf", avro(id), proto(""), /replay of waiting dead letters/],
    ["json to binary", avro(id), { ...avro(id), encoding: "binary" }, /refuses today's publishers/],
    [
      "a misfit under a new name",
      avro(id),
      { ...avro({ ...id, type: "string" }), name: "second" },
      /refuses today's publishers/,
    ],
  ] as const)
    it(`is blocked for ${why}`, () => {
      const changes = diff(before, after);
      assert.ok(changes.some(blocks));
      assert.match(toMarkdown("main", [{ stack: "prod", compared: true, changes, notes: [] }], []), said);
    });

  it("is no loss for a field that either side can do without", () => {
    for (const [before, after] of [
      [avro(id), avro(id, { name: "n", type: "int", default: 0 })],
      [avro(id), avro(id, { name: "n", type: ["string", "null"], default: null })],
      [proto("optional int64 id = 1;"), proto("optional string note = 2;")],
    ])
      assert.deepEqual(
        diff(before, after).map(({ level }) => level),
        ["other"],
      );
  });
});
