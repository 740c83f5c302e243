import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { UsageError } from "../../../text/errors";
import type { Transform } from "./repair";

type Exports = { default?: Exports } & Record<string, unknown>;

/** The function that a CommonJS or ES module exports: as its default, or as its only one. */
export async function loadTransform(file: string): Promise<{ name: string; apply: Transform }> {
  if (!existsSync(file)) throw new UsageError(`--transform: there is no file ${file}; check the path`);
  const loaded = (await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    const why = String(error);
    throw new UsageError(`--transform: cannot load ${file}: ${why}${fixFor(why)}`);
  })) as Exports;
  const isFunction = (value: unknown): value is Transform => typeof value === "function";
  const all = Object.values(loaded.default ?? loaded).filter(isFunction);
  const apply = [loaded.default, loaded.default?.default, all.length === 1 && all[0]].find(isFunction);
  if (apply) return { name: basename(file), apply };
  throw new UsageError(`--transform: ${file} must export one function, as in module.exports = (message) => message`);
}

/** Node goes by the nearest package.json for what a `.js` file is, and its errors do not say so. */
function fixFor(error: string): string {
  if (/token 'export'|import statement outside a module/.test(error)) return "; for an ES module, end its name in .mjs";
  return error.endsWith("in ES module scope") ? "; for a CommonJS module, end its name in .cjs" : "";
}
