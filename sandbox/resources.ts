import { createHash } from "node:crypto";
import { ApiError, demand } from "./errors";

export type Json = Record<string, unknown>;

export interface PageRequest {
  pageSize?: number | string | null;
  pageToken?: string | null;
}

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 1000;

/** One page under `field`, in order of key. The token is the last key, so a deletion between pages skips nothing. */
export function page<T>(
  field: string,
  items: Iterable<readonly [string, T]>,
  request: PageRequest,
  limit = MAX_PAGE_SIZE,
): Json {
  const asked = Number(request.pageSize ?? 0);
  demand(Number.isInteger(asked) && asked >= 0, `Invalid page size: ${request.pageSize}.`);
  const size = Math.min(asked || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, limit);
  const after = Buffer.from(request.pageToken ?? "", "base64url").toString();
  const rest = [...items].filter(([key]) => key > after).sort(([a], [b]) => (a < b ? -1 : 1));
  // An empty first page still needs a token, so it gets one that sorts before every key.
  const last = rest[size - 1]?.[0] ?? (after || "\0");
  return {
    ...(rest.length > 0 && size > 0 && { [field]: rest.slice(0, size).map(([, item]) => item) }),
    ...(rest.length > size && { nextPageToken: Buffer.from(last).toString("base64url") }),
  };
}

/** Resources of one kind, by full name. */
export class Collection<T> extends Map<string, T> {
  find(name: string): T {
    const found = this.get(name);
    if (found === undefined) throw new ApiError("NOT_FOUND", `Resource not found (resource=${name}).`);
    return found;
  }

  demandFree(name: string): void {
    if (this.has(name)) throw new ApiError("ALREADY_EXISTS", `Resource already exists (resource=${name}).`);
  }

  under(parent: string): [string, T][] {
    return [...this].filter(([name]) => name.startsWith(`${parent}/`));
  }

  /** Each resource as plain JSON, in order of name. */
  snapshot(view: (item: T) => unknown = (item) => item): Record<string, Json> {
    const names = [...this.keys()].sort();
    return JSON.parse(JSON.stringify(Object.fromEntries(names.map((name) => [name, view(this.find(name))]))));
  }
}

export const projectOf = (name: string): string => name.split("/")[1] ?? "";

export const idOf = (name: string): string => name.slice(name.lastIndexOf("/") + 1);

export const camelCase = (name: string): string => name.replace(/_([a-z])/g, (_, next: string) => next.toUpperCase());

/** Twelve digits that depend only on the text, so that two deployments get the same IDs. */
export function stableNumber(text: string): string {
  return String(1e11 + (createHash("sha256").update(text).digest().readUIntBE(0, 6) % 9e11));
}

/** A copy of `current` in which each masked path is taken from `update`, or cleared if `update` lacks it. */
export function applyMask<T extends object>(current: T, update: object, paths: string[]): T {
  const patch = (target: Json, source: Json | undefined, [key = "", ...rest]: string[]): Json => {
    const { [key]: old, ...others } = target;
    const value = rest.length > 0 ? patch((old ?? {}) as Json, source?.[key] as Json, rest) : source?.[key];
    return value == null ? others : { ...others, [key]: value };
  };
  return paths.reduce((all, path) => patch(all, update as Json, camelCase(path).split(".")), current as Json) as T;
}

export function checkLabels(labels: Record<string, unknown> | null | undefined): void {
  const entries = Object.entries(labels ?? {});
  demand(entries.length <= 64, `A resource takes at most 64 labels, got ${entries.length}.`);
  for (const [key, value] of entries) {
    demand(/^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$/u.test(key), `Invalid label key "${key}".`);
    const isValid = typeof value === "string" && /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u.test(value);
    demand(isValid, `Invalid value of the label "${key}".`);
  }
}
