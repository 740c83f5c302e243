// Reads stack files as Pulumi would, without Pulumi, and gives each problem its file and line.
import { posix } from "node:path";
import type { Position } from "../../model/topology";
import { merge } from "../layers";
import { TableError, type Path, type Problem } from "../problems";
import type { Resolution } from "../resolve/resolution";
import { resolveTable } from "../resolve/table";
import { isMap } from "../schema/building-blocks";
import { fullKey, missingSecrets, pointsAtSandbox, SANDBOX_KEY, tableInConfig, type ConfiguredTable } from "./config";
import { PROJECT_FILES, type Folder } from "./folder";
import { byPosition, located, positionOf, type Layers, type Origin } from "./positions";
import { YamlFile } from "./yaml-file";

/** How Pulumi.yaml says to run the program. */
export interface ProgramSettings {
  /** Its entry, relative to Pulumi.yaml. */
  readonly main?: string;
  readonly runtime: string;
  readonly options: { readonly typescript?: boolean; readonly tsconfig?: string; readonly nodeargs?: string };
}

const mapIn = (value: unknown): Record<string, unknown> => (isMap(value) ? value : {});

/** A Pulumi project: Pulumi.yaml and the stack files beside it. */
export class Project {
  private readonly file: YamlFile;
  private readonly stackFiles = new Map<string, string>();

  constructor(private readonly folder: Folder) {
    const present = folder.list(".");
    this.file = new YamlFile(folder, PROJECT_FILES.find((file) => present.includes(file)) ?? "Pulumi.yaml");
    const { name: projectName, stackConfigDir } = mapIn(this.file.value);
    if (typeof projectName !== "string")
      throw TableError.at(["name"], "missing, name the project", this.file.locate([]).position);
    const directory = typeof stackConfigDir === "string" ? stackConfigDir : ".";
    for (const file of folder.list(directory).sort()) {
      const [, name, extension] = /^Pulumi\.(.+)(\.ya?ml)$/.exec(file) ?? [];
      if (name && extension === posix.extname(this.file.file)) this.stackFiles.set(name, posix.join(directory, file));
    }
  }

  get stacks(): string[] {
    return [...this.stackFiles.keys()];
  }

  /** `name` is one of `stacks`. */
  stack(name: string): Stack {
    const file = this.stackFiles.get(name);
    if (!file) throw new Error(`there is no stack ${name}`);
    return new Stack(name, this.file, new YamlFile(this.folder, file), this.folder);
  }
}

/** One stack: its file's config over that of Pulumi.yaml. */
export class Stack {
  readonly projectName: string;
  readonly program: ProgramSettings;
  readonly config: Record<string, unknown> = {};
  /** By full config key. */
  private readonly origins = new Map<string, Origin>();
  private table?: ConfiguredTable;

  constructor(
    readonly name: string,
    private readonly projectFile: YamlFile,
    private readonly file: YamlFile,
    readonly folder: Folder,
  ) {
    const { name: projectName, main, runtime = "nodejs", config } = mapIn(projectFile.value);
    // `runtime` is a name, or a map with a name and options.
    const { name: language = runtime, options = {} } = mapIn(runtime);
    this.projectName = String(projectName);
    this.program = { main, options, runtime: language } as ProgramSettings;

    for (const [key, entry] of Object.entries(mapIn(config))) {
      const holder = ["value", "default"].find((each) => each in mapIn(entry));
      if (holder) this.set(key, mapIn(entry)[holder], { file: projectFile, root: ["config", key, holder] });
      else if (!isMap(entry)) this.set(key, entry, { file: projectFile, root: ["config", key] });
    }
    for (const [key, value] of Object.entries(mapIn(mapIn(file.value).config)))
      this.set(key, value, { file, root: ["config", key] });
  }

  get hasTable(): boolean {
    return Boolean(this.config[fullKey("table", this.projectName)]);
  }

  /** The value of `gcp:project`, which YAML may have read as a number. */
  get project(): string | undefined {
    const project = this.config["gcp:project"];
    return typeof project === "string" || typeof project === "number" ? String(project) : undefined;
  }

  /** Throws a `TableError` if the table cannot be read at all. `fallbackProject` is for a stack without `gcp:project`. */
  resolve(fallbackProject?: string): Resolution {
    try {
      const resolution = resolveTable({
        ...this.readTable(),
        project: this.project ?? fallbackProject,
        isSandbox: pointsAtSandbox(this.config[SANDBOX_KEY]),
        readFile: (path) => this.folder.read(path),
      });
      const problems = [...resolution.problems, ...missingSecrets(resolution.resolved, (key) => this.mayHave(key))];
      return { ...resolution, problems: problems.map((each) => this.located(each)).sort(byPosition) };
    } catch (error) {
      if (!(error instanceof TableError)) throw error;
      throw new TableError(error.problems.map((each) => (each.position ? each : this.located(each))));
    }
  }

  /** A subscription's own keys, from the table and the overrides. */
  writtenRow(name: string): Record<string, unknown> | undefined {
    if (!this.hasTable) return undefined;
    const { table, overrides } = this.readTable();
    const rowIn = (layer: unknown): unknown => mapIn(mapIn(layer).subscriptions)[name];
    const row = merge(rowIn(table), rowIn(overrides));
    return isMap(row) ? row : undefined;
  }

  /** Where a key of the table is written, once the table has been resolved. Undefined if not even its row is. */
  locate(path: Path): Position | undefined {
    return positionOf(path, this.layers);
  }

  private set(key: string, value: unknown, origin: Origin): void {
    this.config[fullKey(key, this.projectName)] = value;
    this.origins.set(fullKey(key, this.projectName), origin);
  }

  /** An ESC environment can set keys that the files do not show. */
  private mayHave(key: string): boolean {
    return "environment" in mapIn(this.file.value) || fullKey(key, this.projectName) in this.config;
  }

  private readTable(): ConfiguredTable {
    return (this.table ??= tableInConfig(this.config, this.projectName, this.folder));
  }

  private get layers(): Layers {
    const originOf = (key: string): Origin | undefined => this.origins.get(fullKey(key, this.projectName));
    const file = this.table?.file;
    return { table: file ? { file, root: [] } : originOf("table"), overrides: originOf("overrides") };
  }

  private located(problem: Problem): Problem {
    const key = String(problem.path[0]);
    const isAboutConfigKey = !problem.layer && (key.includes(":") || key === "table");
    if (!isAboutConfigKey) return located(problem, this.layers);
    // A key that is missing is reported at the `config` of the file that should have it.
    const { file, root } = this.origins.get(key) ?? {
      file: key === "table" ? this.projectFile : this.file,
      root: ["config"],
    };
    return { ...problem, position: file.locate(root).position };
  }
}

/** A table on its own, outside any Pulumi project. */
export function resolveBareTable(folder: Folder, path: string, schemaFolder: Folder = folder): Resolution {
  const file = new YamlFile(folder, path);
  const resolution = resolveTable({
    project: "demo-local",
    table: file.value,
    readFile: (name) => schemaFolder.read(name),
  });
  const problems = resolution.problems.map((problem) => located(problem, { table: { file, root: [] } }));
  return { ...resolution, problems: problems.sort(byPosition) };
}
