// Finds the file and the line of a table's key, among the layers that may hold it.
import type { Position } from "../../model/topology";
import type { Layer, Path, Problem } from "../problems";
import type { YamlFile } from "./yaml-file";

/** Where a config key's value is written: the file, and the path to the value in it. */
export interface Origin {
  readonly file: Pick<YamlFile, "locate">;
  readonly root: Path;
}

export type Layers = Partial<Record<Layer, Origin>>;

export function byPosition({ position: a }: Problem, { position: b }: Problem): number {
  return (a?.file ?? "").localeCompare(b?.file ?? "") || (a?.line ?? 0) - (b?.line ?? 0);
}

/** Points at the key where it is written (in the row, else in `defaults`), or else at as much of its path as there is. */
export function located(problem: Problem, layers: Layers): Problem {
  return { ...problem, position: closestTo(problem.path, layers, problem.layer) };
}

function closestTo(path: Path, layers: Layers, only?: Layer): Position | undefined {
  const origins = (only ? [layers[only]] : [layers.overrides, layers.table]).filter((origin) => origin !== undefined);
  const lookUp = (wanted: Path): { position: Position; missing: number }[] =>
    origins.map(({ file, root }) => {
      const { position, depth } = file.locate([...root, ...wanted]);
      return { position, missing: root.length + wanted.length - depth };
    });
  const mayInherit = !only && path[0] === "subscriptions" && path.length > 2;
  const inherited = mayInherit ? lookUp(["defaults", ...path.slice(2)]).filter(({ missing }) => missing === 0) : [];
  const [closest] = [...lookUp(path), ...inherited].sort((a, b) => a.missing - b.missing);
  return closest?.position;
}

/** Undefined if not even the key's row is written. */
export function positionOf(path: Path, layers: Layers): Position | undefined {
  const row = path.slice(0, path[0] === "topics" || path[0] === "subscriptions" ? 2 : 1);
  const isWritten = Object.values(layers).some(
    (origin) => origin && origin.file.locate([...origin.root, ...row]).depth === origin.root.length + row.length,
  );
  return isWritten ? closestTo(path, layers) : undefined;
}
