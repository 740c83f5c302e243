// A Terraform plan has no positions, so each resource's block is looked for in the files beside the plan.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import type { ToolPlan } from "../model/read/tool-plan";
import type { Declared, Position } from "../model/topology";
import { findProject } from "../table/files/folder";

const OPENING = /^\s*(resource|module)\s+"?([\w-]+)"?(?:\s+"?([\w-]+)"?)?\s*\{/;

/** `root` is the root module's folder. A resource whose block is not there gets no position. */
export function withPositions(plan: ToolPlan, root: string): ToolPlan {
  const folders = new Map<string, Map<string, Position>>();
  const located = (declared: Declared): Declared => {
    if (!declared.block) return declared;
    const { folder, words } = declared.block;
    const blocks = folders.get(folder) ?? blocksIn(join(root, folder));
    folders.set(folder, blocks);
    return { ...declared, position: blocks.get(words.join(" ")) };
  };
  return { ...plan, after: plan.after.map(located) };
}

/** By the words that open each. Like every position, these are relative to the Pulumi project, if there is one. */
function blocksIn(folder: string): Map<string, Position> {
  const blocks = new Map<string, Position>();
  const found = (path: string) => statSync(path, { throwIfNoEntry: false });
  const paths = found(folder)?.isDirectory() ? readdirSync(folder).map((name) => join(folder, name)) : [];
  for (const path of paths.filter((each) => /\.(tf|tofu)$/.test(each) && found(each)?.isFile())) {
    const file = relative(findProject(".") ?? ".", path);
    for (const [index, text] of readFileSync(path, "utf8").split("\n").entries()) {
      const words = OPENING.exec(text)?.slice(1).filter(Boolean);
      if (words) blocks.set(words.join(" "), { file, line: index + 1, column: 1 });
    }
  }
  return blocks;
}
