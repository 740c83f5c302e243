// One table from several files, so that each team can own its rows.
import { posix } from "node:path";
import type { Json } from "../../model/fields";
import { show } from "../../text/printable";
import { TableError, type Path, type Problem } from "../problems";
import { FilesWithDefaults } from "../resolve/merged";
import { isMap } from "../schema/building-blocks";
import type { Folder } from "./folder";
import { YamlFile } from "./yaml-file";

/** Maps whose entries may be spread over the files. Any other key but `fileDefaults` stands in one file, for all of them. */
const SPREAD = ["topics", "subscriptions", "channels"];

export class TableFiles {
  readonly value: unknown;
  private readonly files: readonly YamlFile[];

  /** A pattern may have `*` in any part of its path. */
  constructor(folder: Folder, patterns: readonly string[]) {
    const names = new Set(
      patterns.flatMap((pattern) => expand(folder, posix.normalize(pattern.replaceAll("\\", "/")))),
    );
    this.files = [...names].map((name) => new YamlFile(folder, name));
    const [only, second] = this.files;
    this.value = second ? this.combine() : only?.value;
  }

  /** Looks in the file that has the most of `path`, or else only in the one that is named. */
  locate(path: Path, only?: string): ReturnType<YamlFile["locate"]> {
    const [first, second] = path;
    // The lists of `adopt` are joined, so an index in one says nothing about a file.
    const wanted = first === "adopt" && this.files.length > 1 ? [first, second ?? ""] : path;
    return this.files
      .filter(({ file }) => file === (only ?? file))
      .map((file) => file.locate(wanted))
      .reduce((best, each) => (each.depth > best.depth ? each : best));
  }

  private combine(): unknown {
    const table: Record<string, unknown> = {};
    const owners = new Map<string, YamlFile>();
    const problems: Problem[] = [];
    const withDefaults: { file: string; content: Json }[] = [];
    const claim = (file: YamlFile, path: string[]): void => {
      const owner = owners.get(JSON.stringify(path));
      owners.set(JSON.stringify(path), owner ?? file);
      if (!owner) return;
      const { file: name, line } = owner.locate(path).position;
      const fix = path[0] === "defaults" ? "write fileDefaults for one file's rows, or keep one for all" : "keep one";
      const message = `it is also written at ${name}:${line}; ${fix}`;
      problems.push({ severity: "error", path, message, position: file.locate(path).position });
    };
    for (const file of this.files) {
      const content = file.value ?? {};
      if (!isMap(content))
        throw TableError.at([], "write a map with keys such as topics, subscriptions", file.locate([]).position);
      for (const [key, value] of Object.entries(content).filter(([, each]) => each !== null)) {
        const earlier = isMap(table[key]) ? table[key] : {};
        if (key === "fileDefaults") withDefaults.push({ file: file.file, content });
        else if (isMap(value) && key === "adopt") table[key] = { ...earlier, ...joined(earlier, value) };
        else if (isMap(value) && SPREAD.includes(key)) {
          for (const name of Object.keys(value)) claim(file, [key, name]);
          table[key] = Object.assign(earlier, value);
        } else {
          claim(file, [key]);
          table[key] = value;
        }
      }
    }
    if (problems.length > 0) throw new TableError(problems);
    return withDefaults.length > 0 ? { ...table, fileDefaults: new FilesWithDefaults(withDefaults) } : table;
  }
}

function joined(earlier: Json, lists: Json): Json {
  return Object.fromEntries(Object.entries(lists).map(([kind, names]) => [kind, [earlier[kind] ?? [], names].flat()]));
}

/** A pattern that finds nothing is refused: deploying without its rows would delete them. */
function expand(folder: Folder, pattern: string): string[] {
  if (!pattern.includes("*")) return [pattern];
  if (pattern.includes("**"))
    throw TableError.at(["table"], `got ${show(pattern)}; write one * for each level of folders`);
  let found = ["."];
  for (const part of pattern.split("/")) {
    const matcher = new RegExp(
      `^${part.startsWith(".") ? "" : "(?!\\.)"}${part.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`,
    );
    const matches = (directory: string): string[] =>
      part === ".." ? [part] : folder.list(directory).filter((name) => matcher.test(name));
    found = found.flatMap((directory) =>
      matches(directory)
        .sort()
        .map((name) => posix.join(directory, name)),
    );
  }
  if (found.length === 0)
    throw TableError.at(["table"], `no file matches ${show(pattern)}; check the pattern, or remove it`);
  return found;
}
