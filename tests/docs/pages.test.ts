import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { reference } from "../../scripts/reference";
import { cli, ROOT, shipped } from "../support/project";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" })
    .filter((page) => page.endsWith(".md"))
    .map((page) => `docs/${page}`),
];

const linksOf = (page: string) =>
  [...shipped(page).matchAll(/\[([^\]\n]+)\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].map(([, text, file, anchor]) => ({
    text,
    file: file ? join(dirname(page), file) : page,
    anchor,
  }));

const anchorsOf = (page: string) =>
  [...shipped(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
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

  it("has an example in every --help, and lists every command", async () => {
    const help = async (...path: string[]): Promise<string[]> => {
      const { stdout } = await cli(ROOT, ...path, "--help");
      assert.match(stdout, new RegExp(`^Examples?:\\n +reliable-pubsub ${path.join(" ")}`, "m"));
      const names =
        stdout
          .split("Commands:")[1]
          ?.split("\n\n")[0]
          .match(/(?<=^ {2})(?!help)\w+/gm) ?? [];
      await Promise.all(names.map((name) => help(...path, name)));
      return names;
    };
    const commands = await help();
    assert.ok(commands.length > 10);
    const [list] = shipped("docs/commands.md").split("\n## ");
    for (const name of commands) assert.ok(list.includes(`\`${name}\``), name);
  });

  it("is listed whole in the README", () => {
    const listed = linksOf("README.md").map(({ file }) => file);
    assert.deepEqual(
      PAGES.filter((page) => !listed.includes(page)),
      ["README.md"],
    );
  });

  it("names only tests that exist for its guarantees", () => {
    const named = linksOf("docs/guarantees.md").filter(({ file }) => file.startsWith("tests"));
    assert.ok(named.length > 10);
    for (const { text, file } of named) assert.ok(shipped(file).includes(text), `${file} has no test "${text}"`);
  });
});
