import assert from "node:assert/strict";
import { merge } from "../../table/layers";
import { formatProblem } from "../../table/problems";
import { refuse } from "../../text/errors";
import { resolveTable } from "../../table/resolve/table";

export const PROJECT = "demo-test";
export const SEEDED = { seed: 20261, numRuns: 200 };
export const account = (id: string) => `serviceAccount:${id}@${PROJECT}.iam.gserviceaccount.com`;

/** A table with the topic `jobs` and the row `jobs-sub`, which gives no warning. */
export function oneRow(row: object = {}, top: object = {}): any {
  const channels = { team: { type: "email", address: "team@example.com" } };
  return merge<object>(
    { channels, topics: { jobs: {} }, subscriptions: { "jobs-sub": { topic: "jobs", ...row } } },
    top,
  );
}

export function resolve(table: unknown, overrides?: unknown, project = PROJECT) {
  return resolveTable({ project, table, overrides, readFile: (file) => refuse(`there is no file ${file}`) });
}

const errorsAmong = (problems) => problems.filter(({ severity }) => severity === "error").map(formatProblem);

export const errorsOf = (table: unknown, overrides?: unknown) => errorsAmong(resolve(table, overrides).problems);

export function planOf(table: unknown, overrides?: unknown, project = PROJECT) {
  const { resolved, problems } = resolve(table, overrides, project);
  assert.deepEqual(errorsAmong(problems), []);
  return resolved;
}

export const rowOf = (row: object, top: object = {}, overrides?: unknown) =>
  planOf(oneRow(row, top), overrides).subscriptions.find(({ row }) => row === "jobs-sub")!;
