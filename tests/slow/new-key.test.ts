// Follows CONTRIBUTING.md's two recipes for a key, in memory, and leaves out each step in turn.
import assert from "node:assert/strict";
import { join } from "node:path";
import ts from "typescript";
import { ROOT, shipped } from "../support/project";

/** A file, the line that the recipe says to copy, and the new key's line. */
type RecipeStep = [file: string, ...insertions: [before: string, line: string][]];

const SCHEMA: RecipeStep = ["table/schema/subscription.ts", ["  retainAcked: flag(", 'newKey: flag("New.", false),']];
const RESOLVE: RecipeStep = ["table/resolve/subscription.ts", ["    retainAcked: keys", "newKey: keys.newKey,"]];
const ARGUMENT: RecipeStep = ["components/args/rows.ts", ["  readonly retainAcked?", "readonly newKey?: boolean;"]];

const RECIPES: Record<string, RecipeStep[]> = {
  "that Google has a field for": [
    SCHEMA,
    [
      "model/settings.ts",
      ["  readonly retainAcked:", "readonly newKey?: boolean;"],
      ["  retainAcked: {", 'newKey: { field: "newField" },'],
    ],
    RESOLVE,
    ARGUMENT,
  ],
  "that Google has no field for": [
    SCHEMA,
    ["model/keys.ts", ["  poisonHint: {", "newKey: { read: ({ newKey }) => newKey },"]],
    ["model/resolved.ts", ["  readonly isolateReplays:", "readonly newKey?: boolean;"]],
    RESOLVE,
    ARGUMENT,
  ],
};

const CHECKED = [
  "table/schema/coverage.ts",
  ...new Set(Object.values(RECIPES).flatMap((steps) => steps.map(([file]) => file))),
];
const { options } = ts.convertCompilerOptionsFromJson(JSON.parse(shipped("tsconfig.json")).compilerOptions, ROOT);
const unchanged = new Map<string, ts.SourceFile | undefined>();

/** The compiler's messages. */
function compileWith(steps: readonly RecipeStep[]): string {
  const edited = new Map<string, string>();
  for (const [file, ...insertions] of steps) {
    let text = shipped(file);
    for (const [before, line] of insertions) {
      assert.ok(text.includes(before), `${file} no longer has ${before}`);
      text = text.replace(before, `${line}\n${before}`);
    }
    edited.set(join(ROOT, file), text);
  }
  const onDisk = ts.createCompilerHost(options);
  const getSourceFile: ts.CompilerHost["getSourceFile"] = (path, format) => {
    if (edited.has(path)) return ts.createSourceFile(path, edited.get(path)!, format);
    if (!unchanged.has(path)) unchanged.set(path, onDisk.getSourceFile(path, format));
    return unchanged.get(path);
  };
  const paths = CHECKED.map((file) => join(ROOT, file));
  const program = ts.createProgram(paths, options, { ...onDisk, getSourceFile });
  const errors = paths.flatMap((path) => program.getSemanticDiagnostics(program.getSourceFile(path)));
  return errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n")).join("\n");
}

for (const [kind, steps] of Object.entries(RECIPES)) {
  describe(`a new key ${kind}`, () => {
    it("compiles once every step is done", () => assert.equal(compileWith(steps), ""));

    for (const omitted of steps) {
      it(`does not compile without ${omitted[0]}, and is named in the error`, () =>
        assert.match(compileWith(steps.filter((step) => step !== omitted)), /newKey/));
    }
  });
}
