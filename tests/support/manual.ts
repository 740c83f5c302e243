import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ModuleKind, ScriptTarget, transpile } from "typescript";
import { ROOT, shipped } from "./project";

const AsyncFunction = (async () => {}).constructor as FunctionConstructor;

export const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  "client/README.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" })
    .filter((page) => page.endsWith(".md"))
    .map((page) => `docs/${page}`),
];

const inManual = (pattern: RegExp) => PAGES.flatMap((page) => [...shipped(page).matchAll(pattern)]);

const FENCED = /^( *)(`{3,}|~{3,})(\S*) *(.*?)\n(.*?)^ *\2/gms;

export const proseOf = (page: string) => shipped(page).replace(FENCED, "");

/** Every code block. `at` is its page and line. */
export const BLOCKS = PAGES.flatMap((page) => {
  const text = shipped(page);
  return [...text.matchAll(FENCED)].map(({ 1: indent, 3: language, 4: name, 5: code, index }) => ({
    at: `${page}:${text.slice(0, index).split("\n").length}`,
    language,
    name,
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
});

export function blocksIn(language: string) {
  const found = BLOCKS.filter((block) => block.language === language);
  assert.notEqual(found.length, 0, `the manual has no example in ${language}`);
  return found;
}

/** The arguments of each call of `program` in the shell examples, and in the inline code that starts with `npx`. */
export function callsOf(program: string) {
  const inline = PAGES.flatMap((at) =>
    [...proseOf(at).matchAll(/`(npx [^`]+)`/g)].map(([, code]) => ({ at, code: code.replace(/\s+/g, " ") })),
  );
  const call = new RegExp(`(?<=^|\\s)${program} ((?:'.*?'|".*?"|[^\\n#>&|;])*)`, "g");
  const calls = [...blocksIn("sh"), ...inline].flatMap(({ at, code }) =>
    [...code.replaceAll("\\\n", " ").matchAll(call)].map(([, line]) => ({
      at,
      args: (line.match(/(?:'.*?'|".*?"|\S)+/g) ?? []).map((word) => word.replace(/(['"])(.*?)\1/g, "$2")),
    })),
  );
  assert.notEqual(calls.length, 0, `the manual never calls ${program}`);
  return calls;
}

/** The code blocks that have this name after their language, on whichever page they are. */
export function examples(name: string) {
  const found = BLOCKS.filter((block) => block.name === name);
  assert.notEqual(found.length, 0, `the manual has no example named ${name}`);
  return found.map(({ code }) => code);
}

export function example(name: string) {
  const found = examples(name);
  assert.equal(found.length, 1, `the manual has several examples named ${name}`);
  return found[0];
}

/** The matches of `item` between `<!-- list: NAME -->` and `<!-- end -->`. */
export function listed(name: string, item: RegExp) {
  const lists = inManual(new RegExp(`<!-- list: ${name} -->(.*?)<!-- end -->`, "gs"));
  const found = lists.flatMap(([, list]) => [...list.matchAll(item)].map((match) => match[1] ?? match[0]));
  assert.notEqual(found.length, 0, `the manual lists nothing as ${name}`);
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
