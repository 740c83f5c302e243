import * as projects from "@pulumi/gcp/projects";
import type * as pulumi from "@pulumi/pulumi";
import type { MemberValues, ResolvedTable } from "../../model/resolved";
import { operatorGrants } from "../../table/expand/operators";
import { ROLES } from "../../table/expand/project";
import type { DeadLetterQueue } from "../dead-letter-queue";
import type { Shared } from "../inputs";
import type { OrderedTopic } from "../ordered-topic";
import type { ReliableSubscription } from "../reliable-subscription";
import { Grants } from "./grants";

interface Rows {
  readonly topics: Iterable<OrderedTopic>;
  readonly queues: Iterable<DeadLetterQueue>;
  readonly subscriptions: Iterable<ReliableSubscription>;
}

/** Gives the people on call what the `dlq` commands need. */
export function grantOperators(
  parent: pulumi.Resource,
  name: string,
  resolved: ResolvedTable,
  rows: Rows,
  shared: Shared,
): void {
  const { project, quarantine } = resolved;
  const targets = new Map<string, Grants>();
  const readers = new Map<string, pulumi.Resource[]>();
  for (const topic of rows.topics) {
    targets.set(`topic ${topic.plan.name}`, topic.grants);
    readers.set(topic.plan.name, topic.readers);
  }
  for (const row of rows.subscriptions) targets.set(`subscription ${row.plan.name}`, row.grants);
  for (const queue of rows.queues)
    targets
      .set(`topic ${queue.plan.name}`, queue.topicGrants)
      .set(`subscription ${queue.plan.drain}`, queue.drainGrants);
  // No real bucket can have a name with a colon.
  if (quarantine)
    targets.set("bucket ", shared.agent.onBucket(quarantine.bucket ?? ":quarantine", shared.quarantineBucket));
  const onProject = new Grants(
    { name: `${name}/project`, project },
    { parent },
    (grant, args, opts) => new projects.IAMMember(grant, { project, ...args }, opts),
  );

  for (const { on, name: target, roles, members } of operatorGrants(resolved)) {
    const grants = on === "project" ? onProject : targets.get(`${on} ${target}`)!;
    for (const role of roles) {
      const waitsFor = role === ROLES.publish ? [...readers.get(target)!] : [];
      grants.add(role, shared.outputs.reveal<MemberValues>(members), waitsFor);
    }
  }
}
