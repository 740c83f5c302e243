import fc from "fast-check";
import assert from "node:assert/strict";
import { replaceControl } from "../../client/postgres/statements";

const marked = (sql: string) => replaceControl(sql, (control) => `<${Object.values(control).join(" ").trim()}>`);

const CONTROL = {
  BEGIN: "<begin>",
  "begin work": "<begin>",
  "START\nTRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY": "<begin isolation level serializable , read only>",
  "/* a /* nested; */ comment */ Commit": "<commit>",
  "-- why\nEND TRANSACTION": "<commit>",
  "COMMIT AND NO CHAIN": "<commit>",
  ROLLBACK: "<rollback>",
  "abort/**/work": "<rollback>",
  "SAVEPOINT A": "<savepoint a>",
  "RELEASE SAVEPOINT a": "<release a>",
  "ROLLBACK TO SAVEPOINT a": "<rollbackTo a>",
  "rollback work to a": "<rollbackTo a>",
  "COMMIT AND CHAIN": "<other>",
  "ROLLBACK PREPARED 'x'": "<other>",
  "PREPARE TRANSACTION 'x'": "<other>",
};
const HARMLESS = [
  "SELECT CASE WHEN true THEN 1 END",
  "SELECT '; COMMIT'",
  "SELECT 'it''s; COMMIT'",
  String.raw`SELECT E'\'; COMMIT'`,
  String.raw`SELECT '\', 'end'`,
  'SELECT 1 AS "; COMMIT"',
  "DO $$ BEGIN PERFORM 1; END $$",
  "DO $é$ BEGIN PERFORM '$$'; END; $é$",
  "SELECT a$b$ FROM t WHERE commit_at = $1",
  "SELECT 1 -- ; COMMIT\n",
  "PREPARE begin_it AS SELECT 1",
];

describe("a handler's SQL", () => {
  it("has each statement that begins or ends a transaction replaced, and no other text", () => {
    const statement = fc.constantFrom(...Object.entries(CONTROL), ...HARMLESS.map((sql) => [sql, sql]));
    const property = fc.property(fc.array(statement), (all) => {
      assert.equal(marked(all.map(([sql]) => sql).join(";")), all.map(([, expected]) => expected).join(";"));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it("may be ten megabytes", () => {
    for (const quote of ["'", "E'", "$$"]) {
      const sql = `SELECT ${quote}${"end; ".repeat(2_000_000)}${quote.replace("E", "")}`;
      assert.ok(marked(`${sql};COMMIT`) === `${sql};<commit>`);
    }
  });
});
