import assert from "node:assert/strict";
import { ModuleKind, ScriptTarget, transpile } from "typescript";
import { shipped } from "./project";

const AsyncFunction = (async () => {}).constructor as FunctionConstructor;

/** The code blocks of one language in a page, or only in the section under `heading`. */
export function examples(page: string, language: string, heading?: string) {
  const found: string[] = [];
  let section = "";
  for (const [, title, fenced, code] of shipped(page).matchAll(/^#+ ([^\n]*)|^```(\w*)\n(.*?)^```/gms)) {
    section = title ?? section;
    if (fenced === language && section === (heading ?? section)) found.push(code);
  }
  assert.notEqual(found.length, 0, `${page} has no ${language} example under ${heading}`);
  return found;
}

/** Runs an example on the source, with `scope` as its variables, and returns the expression `result`. */
export function runExample(
  source: string,
  scope: object = {},
  result = "undefined",
  libraries = require,
): Promise<any> {
  const code = transpile(source, { module: ModuleKind.CommonJS, target: ScriptTarget.ES2022, esModuleInterop: true });
  const own = (name: string) =>
    name
      .replace(/^reliable-pubsub$/, "../../components")
      .replace("pubsub/testing", "pubsub/rehearsal/testing")
      .replace("pubsub-client", "pubsub/client")
      .replace(/^reliable-pubsub/, "../..");
  const load = (name: string) => (name.startsWith("reliable-pubsub") ? require(own(name)) : libraries(name));
  const variables = { require: load, exports: {}, ...scope };
  return new AsyncFunction(...Object.keys(variables), `${code}\nreturn ${result};`)(...Object.values(variables));
}
