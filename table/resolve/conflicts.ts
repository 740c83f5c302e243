// The errors that only show when rows are seen together. A table that has one cannot be deployed at all.
import { groupBy } from "../../model/group-by";
import { shortName, topicPath } from "../../model/paths";
import type { Member, ResolvedTable } from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { show } from "../../text/printable";
import { LIMITS } from "../defaults";
import { consumersReadSchema } from "../expand/grants";
import { merge } from "../layers";
import { TableError, type Path, type Report } from "../problems";
import type { SubscriptionRow } from "../schema/subscription";
import type { MergedTable } from "./merged";
import { didYouMean, resolveMembers, type Scope } from "./scope";

export function refuseOversize(topics: number, subscriptions: number): void {
  const count = Math.max(topics, subscriptions);
  if (count <= LIMITS.resources) return;
  const fix = "split the table between projects, or let rows share a deadLetter.topic";
  const message = `got ${count} or more with dead-letter queues counted, and a project holds 10,000; ${fix}`;
  throw TableError.at([subscriptions > topics ? "subscriptions" : "topics"], message);
}

export function checkNames(table: ResolvedTable, { report }: Scope): void {
  checkQueuesAreNoSources(table, report);
  checkSchemaNames(table, report);
  checkDrainNames(table, report);
}

function checkQueuesAreNoSources({ project, topics, queues, subscriptions }: ResolvedTable, report: Report): void {
  const sourceTopics = new Set([
    ...topics.map(({ name }) => topicPath(project, name)),
    ...subscriptions.filter((row) => !row.copiesDeadLetters).map(({ topic }) => topic),
  ]);
  const ownQueues = new Set(queues.map(({ name }) => topicPath(project, name)));
  for (const { row, deadLetter } of subscriptions) {
    const path = deadLetter?.topic ?? "";
    const at = ["subscriptions", row, "deadLetter", "topic"];
    if (sourceTopics.has(path)) report.error(at, "it is also a source, so dead letters could loop; choose another");
    if (ownQueues.has(path)) report.error(at, "got a path to one of this table's queues, write its name");
  }
  for (const {
    name,
    sources: [source],
  } of queues) {
    if (!source || !sourceTopics.has(topicPath(project, name))) continue;
    const at = ["subscriptions", source.row, "deadLetter", "topic"];
    const fix = "choose a name that is not in topics; to consume dead letters, use deadLetter.subscribers";
    report.error(at, `got ${show(name)}, which is also a source, so dead letters could loop; ${fix}`);
  }
}

function checkSchemaNames({ topics }: ResolvedTable, report: Report): void {
  const uses = topics.flatMap(({ row, schema }) => (schema ? [{ row, ...schema }] : []));
  for (const [first, ...others] of groupBy(uses, ({ name }) => name).values()) {
    for (const { row, name, type, definition } of others) {
      if (type === first.type && definition === first.definition) continue;
      const fix = "make them the same, or rename one";
      report.error(["topics", row, "schema"], `${first.row} has another definition for the schema ${name}; ${fix}`);
    }
  }
}

function checkDrainNames({ queues, subscriptions }: ResolvedTable, report: Report): void {
  const owners = new Map(subscriptions.map(({ name, row }) => [name, `the row ${row}`]));
  for (const {
    drain,
    sources: [source],
  } of queues) {
    if (!source) continue;
    const owner = owners.get(drain);
    if (owner) {
      const at = ["subscriptions", source.row, "deadLetter", "drain"];
      report.error(at, `the drain ${drain} has the same name as ${owner}; rename one, or set deadLetter.drain`);
    }
    owners.set(drain, `the drain of ${source.row}`);
  }
}

/** A key that lists members, and a resource on which they get a role. */
interface MemberList {
  readonly at: Path;
  readonly members?: readonly Member[];
  readonly target: string;
}

/** Two grants for one binding would revoke it when either goes. The components check Outputs, once those are known. */
export function checkMemberNames(resolved: ResolvedTable, table: MergedTable, { project, report }: Scope): void {
  const valuesByName = new Map<string, string>();
  const namesByValue = new Map<string, string>();
  for (const { at, members, target } of memberListsOf(resolved, table)) {
    for (const { name, value } of resolveMembers(members, project)) {
      if (isUnknown(value)) continue;
      if ((valuesByName.get(`${target} ${name}`) ?? value) !== value)
        report.error(at, `${name} stands for two members on the ${target}; give each its own name`);
      if ((namesByValue.get(`${target} ${value}`) ?? name) !== name)
        report.error(at, `${value} has two names on the ${target}; use one of them throughout`);
      valuesByName.set(`${target} ${name}`, value);
      namesByValue.set(`${target} ${value}`, name);
    }
  }
}

function* memberListsOf({ topics, subscriptions }: ResolvedTable, table: MergedTable): Iterable<MemberList> {
  const schemas = new Map(
    topics.filter(consumersReadSchema).map((each) => [topicPath(each.project, each.name), each.schema?.name]),
  );
  for (const { row, name, publishers } of topics)
    yield { at: ["topics", row, "publishers"], members: publishers, target: `topic ${name}` };
  for (const { row, name, topic, deadLetter, subscribers, operators } of subscriptions) {
    const at = ["subscriptions", row];
    const drain = `subscription ${deadLetter?.drain}`;
    yield {
      at: [...at, "subscribers"],
      members: subscribers,
      target: deadLetter ? `topic ${deadLetter.topic}` : `subscription ${name}`,
    };
    if (schemas.has(topic))
      yield { at: [...at, "subscribers"], members: subscribers, target: `schema ${schemas.get(topic)}` };
    for (const target of [`topic ${shortName(topic)}`, drain, "operators' grants"])
      yield { at: operators ? [...at, "operators"] : ["operators"], members: operators ?? table.operators, target };
    // A resolved queue has the subscribers of all its rows, so this row's come from what is written.
    const written = merge(table.defaultsFor("subscriptions", row).deadLetter, table.subscriptions?.[row]?.deadLetter);
    if (deadLetter?.drain)
      yield { at: [...at, "deadLetter", "subscribers"], members: written?.subscribers, target: drain };
  }
}

export function checkAdoption(
  { topics, queues, subscriptions }: ResolvedTable,
  table: MergedTable,
  { report }: Scope,
): void {
  const declared = {
    topics: new Set([...topics, ...queues].map(({ name }) => name)),
    subscriptions: new Set([...subscriptions.map(({ name }) => name), ...queues.map(({ drain }) => drain)]),
    schemas: new Set(topics.flatMap(({ schema }) => schema?.name ?? [])),
  };
  const otherwise = "use the physical name of a row or its queue, with any prefix";
  for (const kind of ["topics", "subscriptions", "schemas"] as const) {
    for (const [index, name] of [...new Set(table.adopt?.[kind])].entries()) {
      if (declared[kind].has(name)) continue;
      const fix = didYouMean(name, declared[kind], otherwise, report);
      report.error(["adopt", kind, index], `got ${show(name)}, which the table does not declare; ${fix}`);
    }
  }
  for (const { row, adopt } of subscriptions)
    if (adopt) checkAdoptedRow(table.subscriptions?.[row] ?? {}, ["subscriptions", row], report);
}

export function checkAdoptedRow(keys: SubscriptionRow, at: Path, report: Report): void {
  const message = "an adopted row must write it as it is today, since the default could replace the subscription";
  for (const key of ["ordered", "isolateReplays"] as const)
    if (keys[key] === undefined) report.error([...at, key], message);
}
