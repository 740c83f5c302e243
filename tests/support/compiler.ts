import {
  createProgram,
  flattenDiagnosticMessageText,
  getPreEmitDiagnostics,
  ModuleKind,
  ScriptTarget,
} from "typescript";
import { ROOT } from "./project";

/** What a strict compiler says of these files. */
export function compilerErrors(...files: string[]) {
  const options = {
    strict: true,
    skipLibCheck: true,
    noEmit: true,
    types: ["node"],
    typeRoots: [`${ROOT}/node_modules/@types`],
  };
  const program = createProgram(files, { ...options, module: ModuleKind.NodeNext, target: ScriptTarget.ES2023 });
  return getPreEmitDiagnostics(program).map(({ file, start, messageText }) => {
    const line = file && file.getLineAndCharacterOfPosition(start ?? 0).line + 1;
    return `${file?.fileName}:${line} ${flattenDiagnosticMessageText(messageText, "\n")}`;
  });
}
