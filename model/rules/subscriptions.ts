// The faults that a subscription's own settings show.
import type { Maybe } from "../alerts/selectors";
import { formatDuration } from "../../text/duration";
import { successorAmong } from "../moves";
import { projectOf, shortName } from "../paths";
import { SUBSCRIPTION, type SubscriptionSettings } from "../settings";
import { commandLine } from "../../text/shell-quote";
import { DELETED_SCHEMA, DELETED_TOPIC, type Subscription, type Topic } from "../topology";
import { isUnseen } from "../unknown";
import { AFTER_DEPLOYING, type Facts } from "./context";
import { cannotTell, fault, unread, type Finding } from "./finding";

/** The setting that guards against each hazard. */
const GUARDS = { "can-expire": "expiration", "no-retry": "retry", "no-dead-letter": "deadLetter" } as const;
type Hazard = keyof typeof GUARDS;
type Guard = (typeof GUARDS)[Hazard];

const update = (path: string, ...flags: string[]): string =>
  commandLine("gcloud", "pubsub", "subscriptions", "update", path, ...flags);

export function checkTopic({ path, schema }: Topic): Finding[] {
  if (schema?.path !== DELETED_SCHEMA) return [];
  const message = "Its schema was deleted, so every publish fails.";
  return [fault("deleted-schema", path, message, "Attach a schema again, or clear the topic's schema settings.")];
}

/** What Google accepts and may be intended, but can lose messages. `check` warns of the same. */
export function hazardsOf({ expiration, retry, deadLetter }: Partial<Pick<SubscriptionSettings, Guard>>): Hazard[] {
  const applies = { "can-expire": expiration, "no-retry": !retry, "no-dead-letter": !deadLetter };
  return (Object.keys(GUARDS) as Hazard[]).filter((code) => applies[code]);
}

function hazardFinding(code: Hazard, { path, topic, expiration, retention, unknown }: Subscription): Finding {
  if (unknown[GUARDS[code]])
    return cannotTell(code, path, `Its ${SUBSCRIPTION[GUARDS[code]].field} is not known yet.`, AFTER_DEPLOYING);
  switch (code) {
    case "can-expire": {
      const message = `After ${formatDuration(expiration!)} without a consumer, Google deletes it and its backlog.`;
      return fault(code, path, message, "Make it never expire.", update(path, "--expiration-period=never"));
    }
    case "no-retry": {
      const message = "A failed message comes back at once, so a short outage uses up its attempts.";
      const command = update(path, "--min-retry-delay=10s", "--max-retry-delay=600s");
      return fault(code, path, message, "Give it a backoff.", command);
    }
    case "no-dead-letter": {
      const message = `A poison message is retried for ${formatDuration(retention)}, and then deleted.`;
      const fix = "Give it a dead-letter topic, a drain and the agent's two grants. A row in the table makes them all.";
      const command = commandLine("reliable-pubsub", "import", "--project", projectOf(path), "--topic", topic);
      return fault(code, path, message, fix, command);
    }
  }
}

/** An expiration that is not known reads as Google's default, which expires. */
export function checkExpiry(subscription: Subscription): Finding[] {
  return subscription.expiration ? [hazardFinding("can-expire", subscription)] : [];
}

/** A drain is the end of the line, so it needs no retry or dead-letter policy of its own. */
export function checkSubscription(subscription: Subscription, isDrain: Maybe): Finding[] {
  const { path, topic, exportFault } = subscription;
  if (subscription.detached) {
    const message =
      "It was detached from its topic: it has no backlog, receives nothing, and cannot be attached again.";
    return [fault("detached", path, message, "Delete it, and create it anew if a service still needs it.")];
  }
  if (topic === DELETED_TOPIC) {
    const message = "Its topic was deleted. It looks healthy and receives nothing, even from a new topic of that name.";
    return [fault("deleted-topic", path, message, "Consume what it still holds, then delete it and create it anew.")];
  }
  const findings = checkExpiry(subscription);
  const lacking = hazardsOf(subscription).filter((code) => code !== "can-expire");
  if (isDrain === false) findings.push(...lacking.map((code) => hazardFinding(code, subscription)));
  if (isDrain === undefined) {
    const message = "It lacks a policy that only a drain can do without, and whether it is one is not known yet.";
    findings.push(...lacking.map((code) => cannotTell(code, path, message, AFTER_DEPLOYING)));
  }
  if (exportFault) {
    const target = subscription.bigquery?.table ?? `gs://${subscription.cloudStorage?.bucket}`;
    const message = `Google cannot write to ${target} (${exportFault}), so messages wait until they are deleted.`;
    const fix = "Check that it exists, that its schema fits, and that Pub/Sub's service agent may write to it.";
    findings.push(fault("broken-export", path, message, fix));
  }
  return findings;
}

const MOST_REVISIONS = 20;
const SPARE_REVISIONS = 2;

export function checkRevisions(schema: string, facts: Facts): Finding[] {
  const revisions = facts.revisionsOf(schema);
  if (isUnseen(revisions)) return [unread("schema-revisions", schema, revisions)];
  if (revisions.length < MOST_REVISIONS - SPARE_REVISIONS) return [];
  const message = `It has ${revisions.length} revisions, and Google refuses an edit once it has ${MOST_REVISIONS}.`;
  const command = commandLine("gcloud", "pubsub", "schemas", "list-revisions", schema);
  const fix = `Remove the oldest that no publisher or waiting dead letter uses, with \`gcloud pubsub schemas delete-revision ${shortName(schema)}@${revisions.at(-1)!}\`.`;
  return [fault("schema-revisions", schema, message, fix, command)];
}

export function checkMoves(subscriptions: readonly Subscription[]): Finding[] {
  const successorOf = successorAmong(subscriptions);
  return subscriptions.flatMap(({ path }) => {
    const name = successorOf(path)?.name;
    if (!name) return [];
    const message = `${name} takes over from it, and both still exist, so one of them collects messages that nobody reads.`;
    const command = commandLine("reliable-pubsub", "migrate", name, "--project", projectOf(path));
    return [fault("unfinished-move", path, message, "Take the next step of the move.", command)];
  });
}
