// Errors that only show when rows are seen together.
import { groupBy } from "../../model/group-by";
import { shortName, topicPath } from "../../model/paths";
import { namesMembers, type ResolvedTable, type ResolvedTopic } from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { show } from "../../text/printable";
import { LIMITS } from "../defaults";
import { merge } from "../layers";
import { TableError, type Path, type Report } from "../problems";
import type { Table } from "../schema";
import type { Member } from "../schema/members";
import type { SubscriptionRow } from "../schema/subscription";
import { memberIn } from "../values/member";
import { didYouMean, type Scope } from "./scope";

export function refuseOversize(topics: number, subscriptions: number): void {
  const [kind, count] = subscriptions > topics ? ["subscriptions", subscriptions] : ["topics", topics];
  if (count <= LIMITS.resources) return;
  const fix = "split the table between projects, or let rows share a deadLetter.topic";
  throw TableError.at(
    [kind],
    `got ${count} or more with dead-letter queues counted, and a project holds 10,000; ${fix}`,
  );
}

export function checkNames({ project, topics, queues, subscriptions }: ResolvedTable, { report }: Scope): void {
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
  for (const [first, ...others] of groupBy(
    topics.filter(({ schema }) => schema),
    ({ schema }) => schema!.name,
  ).values()) {
    const essence = ({ schema }: ResolvedTopic): string => schema!.type + schema!.definition;
    for (const other of others.filter((each) => essence(each) !== essence(first!)))
      report.error(
        ["topics", other.row, "schema"],
        `${first!.row} has another definition for the schema ${other.schema!.name}; make them the same, or rename one`,
      );
  }
  const owners = new Map(subscriptions.map(({ name, row }) => [name, `the row ${row}`]));
  for (const { name, drain, sources } of queues) {
    const at = ["subscriptions", sources[0]!.row, "deadLetter"];
    if (sourceTopics.has(topicPath(project, name))) {
      const fix = "choose a name that is not in topics; to consume dead letters, use deadLetter.subscribers";
      report.error([...at, "topic"], `got ${show(name)}, which is also a source, so dead letters could loop; ${fix}`);
    }
    const owner = owners.get(drain);
    if (owner)
      report.error(
        [...at, "drain"],
        `the drain ${drain} has the same name as ${owner}; rename one, or set deadLetter.drain`,
      );
    owners.set(drain, `the drain of ${sources[0]!.row}`);
  }
}

/** Two grants for one binding would revoke it when either goes. Outputs are checked when they are known. */
export function checkMemberNames(resolved: ResolvedTable, table: Table, { project, report }: Scope): void {
  if (!namesMembers(resolved)) return;
  type Use = { at: Path; members?: readonly Member[]; target: string };
  const uses = [
    ...resolved.topics.flatMap(({ row, name }): Use[] => [
      { at: ["topics", row, "publishers"], members: table.topics?.[row]?.publishers, target: `topic ${name}` },
    ]),
    ...resolved.subscriptions.flatMap(({ row, name, topic, deadLetter }): Use[] => {
      const { subscribers, operators: own, deadLetter: keys } = merge(table.defaults ?? {}, table.subscriptions![row]!);
      const at = ["subscriptions", row];
      const target = deadLetter ? `topic ${deadLetter.topic}` : `subscription ${name}`;
      const drain = `subscription ${deadLetter?.drain}`;
      const operators = { at: own ? [...at, "operators"] : ["operators"], members: own ?? table.operators };
      return [
        { at: [...at, "subscribers"], members: subscribers, target },
        ...[`topic ${shortName(topic)}`, drain, "operators' grants"].map((on) => ({ ...operators, target: on })),
        {
          at: [...at, "deadLetter", "subscribers"],
          members: deadLetter?.drain ? keys?.subscribers : [],
          target: drain,
        },
      ];
    }),
  ];
  const seen = new Map<string, string>();
  for (const { at, members = [], target } of uses) {
    for (const member of members.filter(({ value }) => !isUnknown(value))) {
      const [name, value] = [memberIn(member.name, project), memberIn(member.value, project)];
      const [otherValue = value, otherName = name] = [
        seen.get(`${target} name ${name}`),
        seen.get(`${target} ${value}`),
      ];
      if (otherValue !== value)
        report.error(at, `${name} stands for two members on the ${target}; give each its own name`);
      if (otherName !== name) report.error(at, `${value} has two names on the ${target}; use one of them throughout`);
      seen.set(`${target} name ${name}`, value).set(`${target} ${value}`, name);
    }
  }
}

export function checkAdoption(resolved: ResolvedTable, table: Table, { report }: Scope): void {
  const declared = {
    topics: new Set([...resolved.topics, ...resolved.queues].map(({ name }) => name)),
    subscriptions: new Set([
      ...resolved.subscriptions.map(({ name }) => name),
      ...resolved.queues.map(({ drain }) => drain),
    ]),
    schemas: new Set(resolved.topics.flatMap(({ schema }) => schema?.name ?? [])),
  };
  for (const kind of ["topics", "subscriptions", "schemas"] as const) {
    [...new Set(table.adopt?.[kind])].forEach((name, index) => {
      if (declared[kind].has(name)) return;
      const fix = didYouMean(
        name,
        declared[kind],
        "use the physical name of a row or its queue, with any prefix",
        report,
      );
      report.error(["adopt", kind, index], `got ${show(name)}, which the table does not declare; ${fix}`);
    });
  }
  for (const { row, adopt } of resolved.subscriptions) {
    if (adopt) checkAdoptedRow(table.subscriptions?.[row] ?? {}, ["subscriptions", row], report);
  }
}

export function checkAdoptedRow(keys: SubscriptionRow, at: Path, report: Report): void {
  for (const key of ["ordered", "isolateReplays"] as const) {
    if (keys[key] !== undefined) continue;
    report.error(
      [...at, key],
      "an adopted row must write it as it is today, since the default could replace the subscription",
    );
  }
}
