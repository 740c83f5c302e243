import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { defineProgram } from "../../cli/program";
import { reference } from "../../scripts/reference";
import { BLOCKS, PAGES, proseOf } from "../support/manual";
import { ROOT, run, shipped } from "../support/project";

const linksOf = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!https:)([^)#\s]*)#?([^)\s]*)(?:\s+["'](.*?)["'])?\)/g)].map(
    ([, file, anchor, title]) => ({
      file: file ? join(dirname(page), file) : page,
      anchor,
      title,
    }),
  );

const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

describe("the manual", () => {
  it("has a current reference and editor schema; if not, run `npm run reference`", async () => {
    for (const [file, text] of Object.entries(await reference())) assert.equal(shipped(file), text, file);
  });

  it("has no broken link", () => {
    for (const page of PAGES) {
      for (const { file, anchor } of linksOf(page)) {
        assert.ok(existsSync(join(ROOT, file)), `${page} links to ${file}`);
        if (anchor) assert.ok(anchorsOf(file).includes(anchor), `${page} links to ${file}#${anchor}`);
      }
    }
  });

  it("has every page that the source, an alert or a template names", async () => {
    const { stdout } = await run("git", ["grep", "-ohE", "docs/[a-z/-]+[.]md", "--", ":!tests"], { cwd: ROOT });
    const named = stdout.trim().split("\n");
    assert.ok(named.length > 10);
    for (const page of named) assert.ok(PAGES.includes(page), page);
  });

  it("has a test for every example; if not, name the example and run it in a test", async () => {
    // tests/slow/examples.test.ts checks all sh and yaml, and tests/external/libraries/types.test.ts compiles all ts.
    const needsNoName = ({ language, code }) =>
      ["sh", "yaml", "text", "mermaid"].includes(language) || (language === "ts" && !/^import (?!type )/m.test(code));
    const { stdout } = await run("git", ["grep", "--untracked", "-l", "support/manual", "tests"], { cwd: ROOT });
    const tests = stdout.trim().split("\n").map(shipped).join();
    const untested = BLOCKS.filter((block) => (block.name ? !tests.includes(`"${block.name}"`) : !needsNoName(block)));
    assert.deepEqual(
      untested.map(({ at }) => at),
      [],
    );
  });

  it("has an example in every --help", () => {
    const check = (command, path: string[]) => {
      let help = "";
      command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
      assert.match(help, new RegExp(`^Examples?:\\n +reliable-pubsub ${path.join(" ")}`, "m"));
      for (const inner of command.commands) check(inner, [...path, inner.name()]);
    };
    const program = defineProgram(() => true);
    assert.ok(program.commands.length > 10);
    check(program, []);
  });

  it("is listed whole in the README", () => {
    const listed = linksOf("README.md").map(({ file }) => file);
    assert.deepEqual(
      PAGES.filter((page) => !listed.includes(page)),
      ["README.md", "client/README.md"],
    );
  });

  it("names only tests that exist for its guarantees", () => {
    const named = PAGES.flatMap(linksOf).filter(({ file, title }) => title && file.startsWith("tests"));
    assert.ok(named.length > 10);
    for (const { title, file } of named) assert.ok(shipped(file).includes(title), `${file} has no test "${title}"`);
  });
});
