// Writes a table for what exists in a live project. It only reads.
import { topicPath } from "../../model/paths";
import { commandLine } from "../../text/shell-quote";
import { DELETED_SCHEMA, queueOf, type Grant, type Resource, type Schema } from "../../model/topology";
import { isUnseen } from "../../model/unknown";
import { Refusal, refusalOf } from "../../text/errors";
import { ROLES } from "../../table/expand/project";
import { nearest } from "../../text/suggest";
import { parseReader } from "../../table/values/member";
import { asAnswer, type LiveProject } from "../project";
import { draftTable, type Adoption } from "./draft";
import type { ImportedTable } from "./layout";
import type { Existing } from "./queues";
import { remarksOn, type Remark } from "./remarks";

export interface ImportOptions {
  /** Only these topics, by name or path, with their subscriptions and queues. Default: everything. */
  readonly topics?: readonly string[];
  /** Writes push URLs that have no query and no password into the table. Default: each is a secret. */
  readonly plainEndpoints?: boolean;
}

export interface Import {
  readonly project: string;
  readonly table: ImportedTable;
  readonly remarks: readonly Remark[];
  /** What the table cannot express. Adoption does not touch it. */
  readonly leftOut: readonly { readonly resource: string; readonly reason: string }[];
  /** The config keys that must be set first, each with a command that sets it without showing the value. */
  readonly secrets: readonly { readonly key: string; readonly command: string }[];
}

export async function importProject(live: LiveProject, options: ImportOptions = {}): Promise<Import> {
  const { project } = live;
  const [topics, subscriptions] = await Promise.all([live.topics(), live.subscriptions()]);
  const existing = { topics, subscriptions };
  const wanted = choose(project, existing, options.topics);
  const members = new Map<string, string[]>();
  const schemas = new Map<string, Schema>();
  const notes = new Map<string, string>();

  const readMembers = async ({ path }: Resource, role: string): Promise<void> => {
    if (!wanted.has(path)) return;
    const grants = await live.grantsOn(path).catch(asAnswer);
    if (isUnseen(grants)) notes.set(path, `Its grants stay as they are: listing them needs ${grants.role}.`);
    else members.set(path, membersWith(role, grants));
  };
  await Promise.all([
    ...existing.topics.map((topic) => readMembers(topic, ROLES.publish)),
    ...existing.subscriptions.map((subscription) => readMembers(subscription, ROLES.consume)),
    ...existing.topics.map(async ({ path, schema }) => {
      if (!schema || schema.path === DELETED_SCHEMA || !wanted.has(path)) return;
      const answer = await live.schema(schema.path).catch(asAnswer);
      if (!isUnseen(answer)) schemas.set(path, answer);
    }),
  ]);

  const facts = { ...existing, project, wanted, members, schemas, plainEndpoints: options.plainEndpoints ?? false };
  const { table, adoptions, leftOut } = draftTable(facts);
  const remarks = remarksOn({ table, adoptions }, facts);
  for (const { path: row, role, live: found } of adoptions) {
    if (role !== "topic" && role !== "subscription") continue;
    const note = notes.get(row);
    if (note) remarks.push({ row, kind: "note", text: note });
    const [, tool] = /\bgoog-(terraform|pulumi)-provisioned\b/.exec(Object.keys(found?.labels ?? {}).join()) ?? [];
    if (tool)
      remarks.push({ row, kind: "note", text: `This ${role} was made with ${tool}: take it out of that state first.` });
  }
  return {
    project,
    table,
    remarks,
    leftOut: [...leftOut].sort(([a], [b]) => (a < b ? -1 : 1)).map(([resource, reason]) => ({ resource, reason })),
    secrets: adoptions.flatMap(secretsOf),
  };
}

function secretsOf({ path, role, holder }: Adoption): Import["secrets"] {
  const key = role === "subscription" && holder.push?.secretFrom;
  if (!key) return [];
  const read = ["gcloud", "pubsub", "subscriptions", "describe", path, "--format=value(pushConfig.pushEndpoint)"];
  return [{ key, command: `${commandLine(...read)} | ${commandLine("pulumi", "config", "set", "--secret", key)}` }];
}

/** The paths of the topics asked for, their subscriptions, and the dead-letter topics and drains of those. */
function choose(project: string, { topics, subscriptions }: Existing, asked?: readonly string[]): Set<string> {
  if (!asked) return new Set([...topics, ...subscriptions].map(({ path }) => path));
  const known = new Set([...topics.map(({ path }) => path), ...subscriptions.map(({ topic }) => topic)]);
  const chosen = new Set(
    asked.map((typed) => {
      const path = typed.includes("/") ? typed : topicPath(project, typed);
      if (known.has(path)) return path;
      const close = nearest(
        typed,
        topics.map(({ name }) => name),
      );
      throw new Refusal(`${project} has no topic ${typed}${close ? `; did you mean ${close}?` : ""}`);
    }),
  );
  const queues = subscriptions.flatMap((each) => (chosen.has(each.topic) && queueOf(each)) || []);
  for (const path of queues) chosen.add(path);
  return new Set([...chosen, ...subscriptions.filter(({ topic }) => chosen.has(topic)).map(({ path }) => path)]);
}

/** The holders of a role that a table can name. Grants are additive, so all other holders stay as they are. */
function membersWith(wanted: string, grants: readonly Grant[]): string[] {
  return grants
    .flatMap(({ role, condition, member }) => (role === wanted && !condition ? member : []))
    .filter((member) => !refusalOf(() => parseReader(member)));
}
