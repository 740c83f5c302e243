import { z } from "zod";
import { checked, demand } from "./errors";
import type { Harshness } from "./harsh";
import type { Iam } from "./iam/policies";
import { type Field, matches, parseQuery } from "./query";
import { camelCase, type Json, page, projectOf } from "./resources";
import { type Route, route } from "./server/rest";
import type { Timeline } from "./timeline";

const SEVERITIES = ["DEFAULT", "DEBUG", "INFO", "NOTICE", "WARNING", "ERROR", "CRITICAL", "ALERT", "EMERGENCY"];
const MAX_FILTER_LENGTH = 20_000;

const labels = z.record(z.string(), z.string()).optional();
const writeSchema = z.looseObject({ labels, entries: z.array(z.looseObject({ labels })).min(1) });
const entrySchema = z.looseObject({
  logName: z.string().regex(/^projects\/[^/]+\/logs\/[^/]+$/),
  resource: z.object({ type: z.string(), labels }),
  timestamp: z.iso.datetime({ offset: true }),
  severity: z.enum(SEVERITIES).optional(),
});
const listSchema = z.object({
  resourceNames: z.array(z.string().regex(/^projects\/[^/]+$/)).min(1),
  filter: z.string().max(MAX_FILTER_LENGTH).default(""),
  orderBy: z.enum(["timestamp", "timestamp asc", "timestamp desc"]).optional(),
  pageSize: z.number().max(1000).default(50),
  pageToken: z.string().optional(),
});

type LogEntry = z.infer<typeof entrySchema>;

function timeRank(text: string): number {
  demand(!Number.isNaN(Date.parse(text)), `Invalid filter: "${text}" is not a timestamp.`);
  return Date.parse(text);
}

function severityRank(text: string): number {
  const rank = /^\d+$/.test(text) ? Number(text) : SEVERITIES.indexOf(text.toUpperCase()) * 100;
  demand(rank >= 0, `Invalid filter: "${text}" is not a severity.`);
  return rank;
}

/** A value as text. Each value inside an object gets a line of its own. */
function textOf(value: unknown): string {
  if (typeof value !== "object") return typeof value === "string" ? value : (JSON.stringify(value) ?? "undefined");
  return Object.values(value ?? {})
    .map(textOf)
    .join("\n");
}

function read(entry: LogEntry, [first, ...rest]: string[]): Field {
  if (first === undefined) return { text: textOf(entry) };
  if (first === "severity") return { text: entry.severity ?? "DEFAULT", rank: severityRank };
  const value = [camelCase(first), ...rest].reduce<unknown>((inner, key) => (inner as Json | undefined)?.[key], entry);
  if (value === undefined) return undefined;
  if (/^(receive_?)?timestamp$/i.test(first)) return { text: textOf(value), rank: timeRank };
  return { text: textOf(value), rank: typeof value === "number" ? Number : undefined };
}

/** Cloud Logging's entries: written by a test or a consumer, and read back through a filter. */
export function loggingRoutes(iam: Iam, time: Timeline, harsh: Harshness): Route[] {
  const entries: LogEntry[] = [];
  return [
    route("logging.entries.write", "POST /v2/entries:write", ({ body }) => {
      const { logName, resource, labels: shared, entries: given } = checked(writeSchema, body);
      const now = time.timestamp();
      const complete = given.map((entry, index) => {
        const defaults = { logName, resource, timestamp: now, insertId: String(entries.length + index) };
        const merged = (shared ?? entry.labels) && { labels: { ...shared, ...entry.labels } };
        return checked(entrySchema, { ...defaults, ...entry, ...merged, receiveTimestamp: now });
      });
      for (const entry of complete) iam.authorize("logging.logEntries.create", entry.logName);
      for (const entry of complete) entries.push(entry);
    }),
    route("logging.entries.list", "POST /v2/entries:list", ({ body }) => {
      const request = checked(listSchema, body);
      for (const project of request.resourceNames) iam.authorize("logging.logEntries.list", project);
      const query = parseQuery(request.filter);
      const direction = request.orderBy?.endsWith("desc") ? -1 : 1;
      // The offset gives every number the same width, so that keys sort as text.
      const sortable = (value: number): string => String(2e15 + direction * value);
      const found = entries.flatMap((entry, index) => {
        const isMatch =
          request.resourceNames.includes(`projects/${projectOf(entry.logName)}`) &&
          matches(query, (path) => read(entry, path));
        return isMatch ? [[sortable(Date.parse(entry.timestamp)) + sortable(index), entry] as const] : [];
      });
      return page("entries", found, request, harsh.pageLimit());
    }),
  ];
}
