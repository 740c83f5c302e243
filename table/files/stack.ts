// Reads stack files as Pulumi would, without Pulumi, and gives each problem its file and line.
import { posix } from "node:path";
import type { Position } from "../../model/topology";
import { merge } from "../layers";
import { TableError, type Path, type Problem } from "../problems";
import { resolveTable, type Resolution } from "../resolve/table";
import { isMap } from "../schema/building-blocks";
import { fullKey, missingSecrets, pointsAtSandbox, SANDBOX_KEY, tableInConfig, type Config } from "./config";
import { PROJECT_FILES, type Folder } from "./folder";
import { byPlace, located, positionOf, type Place } from "./places";
import { YamlFile } from "./yaml-file";

/** How Pulumi.yaml says to run the program. */
export interface ProgramSettings {
  /** Its entry, relative to Pulumi.yaml. */
  readonly main?: string;
  readonly runtime: string;
  readonly options: { readonly typescript?: boolean; readonly tsconfig?: string; readonly nodeargs?: string };
  readonly folder: Folder;
}

export interface Stack {
  readonly name: string;
  readonly projectName: string;
  readonly program: ProgramSettings;
  readonly config: Config;
  readonly hasTable: boolean;
  /** Throws a `TableError` if the table cannot be read at all. `project` is for a stack without `gcp:project`. */
  resolve(project?: string): Resolution;
  /** A subscription's own keys, from the table and the overrides. */
  writtenRow(name: string): Record<string, unknown> | undefined;
  /** Where a key of the table is written, once it has been resolved. Undefined if not even its row is. */
  locate(path: Path): Position | undefined;
}

const mapIn = (value: unknown): Record<string, unknown> => (isMap(value) ? value : {});

/** A Pulumi project: Pulumi.yaml and the stack files beside it. */
export class Project {
  private readonly file: YamlFile;
  private readonly settings: {
    name?: string;
    main?: string;
    runtime?: unknown;
    stackConfigDir?: string;
    config?: unknown;
  };
  private readonly stackFiles = new Map<string, string>();

  constructor(private readonly folder: Folder) {
    const present = folder.list(".");
    this.file = new YamlFile(folder, PROJECT_FILES.find((file) => present.includes(file)) ?? "Pulumi.yaml");
    this.settings = mapIn(this.file.value);
    if (typeof this.settings.name !== "string")
      throw TableError.at(["name"], "missing, name the project", this.file.locate([]).position);
    const directory = this.settings.stackConfigDir ?? ".";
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
    const { name: projectName = "", main, runtime = "nodejs" } = this.settings;
    const { name: language = runtime, options = {} } = mapIn(runtime);
    const program = { main, options, runtime: language, folder: this.folder } as ProgramSettings;
    const file = new YamlFile(this.folder, this.stackFiles.get(name)!);
    const { config, places } = this.configIn(file, projectName);

    const layers = { table: places.get(`${projectName}:table`), overrides: places.get(`${projectName}:overrides`) };
    const resolve = (fallbackProject?: string): Resolution => {
      const locate = (problem: Problem): Problem => {
        const key = String(problem.path[0]);
        const place = places.get(key) ?? { file: key === "table" ? this.file : file, root: ["config"] };
        const aboutConfig = !problem.layer && (key.includes(":") || key === "table");
        return aboutConfig
          ? { ...problem, position: place.file.locate(place.root).position }
          : located(problem, layers);
      };
      try {
        const { table, overrides, file: tableFile } = tableInConfig(config, projectName, this.folder);
        if (tableFile) layers.table = { file: tableFile, root: [] };
        const project = config["gcp:project"] as string | number | undefined;
        const { resolved, problems } = resolveTable({
          project: project?.toString() ?? fallbackProject,
          isSandbox: pointsAtSandbox(config[SANDBOX_KEY]),
          table,
          overrides,
          readFile: (path) => this.folder.read(path),
        });
        // An ESC environment can set keys that the files do not show.
        const isSet = (key: string): boolean =>
          "environment" in mapIn(file.value) || fullKey(key, projectName) in config;
        return { resolved, problems: [...problems, ...missingSecrets(resolved, isSet)].map(locate).sort(byPlace) };
      } catch (error) {
        throw error instanceof TableError
          ? new TableError(error.problems.map((each) => (each.position ? each : locate(each))))
          : error;
      }
    };
    const hasTable = Boolean(config[`${projectName}:table`]);
    let layered: unknown;
    const writtenRow = (row: string): Record<string, unknown> | undefined => {
      const { table, overrides } = hasTable && !layered ? tableInConfig(config, projectName, this.folder) : {};
      layered ??= merge(table, overrides);
      return mapIn(mapIn(layered).subscriptions)[row] as Record<string, unknown> | undefined;
    };
    return {
      writtenRow,
      name,
      projectName,
      program,
      config,
      resolve,
      locate: (path) => positionOf(path, layers),
      hasTable,
    };
  }

  /** A stack file's config over that of Pulumi.yaml, and where each key is written. */
  private configIn(file: YamlFile, projectName: string): { config: Config; places: Map<string, Place> } {
    const config: Record<string, unknown> = {};
    const places = new Map<string, Place>();
    const set = (key: string, value: unknown, place: Place): void => {
      config[fullKey(key, projectName)] = value;
      places.set(fullKey(key, projectName), place);
    };
    for (const [key, entry] of Object.entries(mapIn(this.settings.config))) {
      const holder = isMap(entry) ? ["value", "default"].find((each) => each in entry) : undefined;
      if (holder) set(key, mapIn(entry)[holder], { file: this.file, root: ["config", key, holder] });
      else if (!isMap(entry)) set(key, entry, { file: this.file, root: ["config", key] });
    }
    for (const [key, value] of Object.entries(mapIn(mapIn(file.value).config)))
      set(key, value, { file, root: ["config", key] });
    return { config, places };
  }
}

/** A table on its own, outside any Pulumi project. */
export function resolveBareTable(folder: Folder, path: string, schemaFolder: Folder = folder): Resolution {
  const file = new YamlFile(folder, path);
  const { resolved, problems } = resolveTable({
    project: "demo-local",
    table: file.value,
    readFile: (name) => schemaFolder.read(name),
  });
  return {
    resolved,
    problems: problems.map((problem) => located(problem, { table: { file, root: [] } })).sort(byPlace),
  };
}
