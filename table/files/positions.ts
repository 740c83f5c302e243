// Finds the file and the line of a table's key, among the layers that may hold it.
import type { Position } from "../../model/topology";
import type { Layer, Path, Problem } from "../problems";
import type { TableFiles } from "./table-files";

/** Where a config key's value is written: the file, and the path to the value in it. */
export interface Origin {
  readonly file: Pick<TableFiles, "locate">;
  readonly root: Path;
}

export type Layers = Partial<Record<Layer, Origin>>;

export function byPosition({ position: a }: Problem, { position: b }: Problem): number {
  return (a?.file ?? "").localeCompare(b?.file ?? "") || (a?.line ?? 0) - (b?.line ?? 0);
}

/** Points at the key where it is written (in the row, else in its defaults), or else at as much of its path as there is. */
export function located({ file, ...problem }: Problem, layers: Layers): Problem {
  const { path, layer } = problem;
  return { ...problem, position: layer ? lookUp(layers[layer], path, file)[0]?.position : closestTo(path, layers) };
}

interface Match {
  readonly position: Position;
  /** How many of the path's steps are not written there. */
  readonly missing: number;
}

/** One match, or none for a layer that the stack does not have. */
function lookUp(origin: Origin | undefined, path: Path, onlyFile?: string): Match[] {
  if (!origin) return [];
  const { position, depth } = origin.file.locate([...origin.root, ...path], onlyFile);
  return [{ position, missing: origin.root.length + path.length - depth }];
}

const isWhole = ({ missing }: Match): boolean => missing === 0;

function closestTo(path: Path, layers: Layers): Position | undefined {
  const matches = [...lookUp(layers.overrides, path), ...lookUp(layers.table, path), ...inherited(path, layers)];
  return matches.sort((a, b) => a.missing - b.missing)[0]?.position;
}

/** Where a subscription's key stands among its defaults, the strongest first. */
function inherited(path: Path, { table, overrides }: Layers): Match[] {
  const key = path.slice(2);
  if (path[0] !== "subscriptions" || key.length === 0) return [];
  const row = lookUp(table, path.slice(0, 2)).find(isWhole);
  return [
    ...lookUp(overrides, ["defaults", ...key]),
    ...(row ? lookUp(table, ["fileDefaults", ...key], row.position.file) : []),
    ...lookUp(table, ["defaults", ...key]),
  ].filter(isWhole);
}

/** Undefined if not even the key's row is written. */
export function positionOf(path: Path, layers: Layers): Position | undefined {
  const row = path.slice(0, path[0] === "topics" || path[0] === "subscriptions" ? 2 : 1);
  const isWritten = Object.values(layers).some((origin) => lookUp(origin, row).some(isWhole));
  return isWritten ? closestTo(path, layers) : undefined;
}
