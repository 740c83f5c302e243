import {
  createCompilerHost,
  createProgram,
  flattenDiagnosticMessageText,
  getPreEmitDiagnostics,
  ModuleKind,
  ScriptTarget,
} from "typescript";
import { ROOT } from "./project";

const OPTIONS = {
  strict: true,
  skipLibCheck: true,
  noEmit: true,
  module: ModuleKind.NodeNext,
  target: ScriptTarget.ES2023,
  types: ["node", "mocha"],
  typeRoots: [`${ROOT}/node_modules/@types`],
  paths: {
    "reliable-pubsub": [`${ROOT}/dist/components/index.d.ts`],
    "reliable-pubsub/testing": [`${ROOT}/dist/rehearsal/testing.d.ts`],
    "reliable-pubsub/sandbox": [`${ROOT}/dist/sandbox/index.d.ts`],
    "reliable-pubsub-client": [`${ROOT}/dist/client/index.d.ts`],
  },
};

/** What a strict compiler says of these files, and of `unsaved`, which has more sources by their paths. */
export function compilerErrors(files: string[], unsaved: Record<string, string> = {}) {
  const [disk, host] = [createCompilerHost(OPTIONS), createCompilerHost(OPTIONS)];
  host.fileExists = (file) => file in unsaved || disk.fileExists(file);
  host.readFile = (file) => unsaved[file] ?? disk.readFile(file);
  const program = createProgram([...files, ...Object.keys(unsaved)], OPTIONS, host);
  return getPreEmitDiagnostics(program).map(({ file, start, code, messageText }) => {
    const line = file && file.getLineAndCharacterOfPosition(start ?? 0).line + 1;
    return `${file?.fileName}:${line} TS${code} ${flattenDiagnosticMessageText(messageText, "\n")}`;
  });
}
