import assert from "node:assert/strict";
import { join } from "node:path";
import { createProgram, flattenDiagnosticMessageText, ModuleKind, ScriptTarget } from "typescript";

describe("the client's types", () => {
  it("take version 6's PubSub without a cast, and give the handler the type that parse returns", () => {
    const file = join(__dirname, "types.ts");
    const options = { strict: true, module: ModuleKind.NodeNext, target: ScriptTarget.ES2023, types: ["node"] };
    const program = createProgram([file], options);
    const problems = program.getSemanticDiagnostics(program.getSourceFile(file));
    assert.deepEqual(
      problems.map(({ messageText }) => flattenDiagnosticMessageText(messageText, "\n")),
      [],
    );
  });
});
