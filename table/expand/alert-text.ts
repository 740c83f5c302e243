import type { AlertKey } from "../../model/alerts/signals";
import type { Json } from "../../model/fields";
import type { ManagedResource, Source } from "../../model/resolved";
import { escapeMarkdown } from "../../text/markdown";
import { OUR_COMMAND } from "../../text/shell-quote";

/** Each alert's title, what it means, and the `dlq` commands to start with. */
const TEXTS: Record<AlertKey, { title: string; meaning: string; commands: string[] }> = {
  deadLetters: {
    title: "Pub/Sub DLQ has messages",
    meaning:
      "Messages failed every delivery attempt. They are safe on the drain until someone replays or quarantines them.",
    commands: ["dlq peek NAME", "dlq logs NAME"],
  },
  oldestUnacked: {
    title: "Pub/Sub messages backing up",
    meaning:
      "The consumer is stopped, too slow, or retrying one message. If it is stopped, nothing will reach the drain.",
    commands: ["dlq logs NAME"],
  },
  backlogExpiry: {
    title: "Pub/Sub messages about to expire",
    meaning:
      "When retention ends, Google deletes these messages and does not dead-letter them. Restore the consumer, or raise retention now.",
    commands: ["dlq logs NAME"],
  },
  forwardingFailures: {
    title: "Pub/Sub cannot dead-letter",
    meaning:
      "Google could not move a message to the dead-letter topic. The topic, or a grant of the service agent, is missing.",
    commands: ["audit"],
  },
  deadLetterExpiry: {
    title: "Pub/Sub dead letters about to expire",
    meaning: "When the drain's retention ends, Google deletes these messages. Replay or quarantine them now.",
    commands: ["dlq status NAME", "dlq peek NAME"],
  },
  expiredAcks: {
    title: "Pub/Sub ack deadlines expiring",
    meaning: "The consumer holds more messages than it can finish in time, so Google delivers them again.",
    commands: ["dlq logs NAME"],
  },
};

/** Google takes 8,192 characters and three links, and a shared queue can have many sources. */
const BYTES_FOR_SOURCES = 6500;
const MAX_LINKS = 3;

interface AlertText {
  readonly title: string;
  readonly documentation: Json;
}

export function alertText(key: AlertKey, { name, project }: ManagedResource, sources: readonly Source[]): AlertText {
  const { title, meaning, commands } = TEXTS[key];
  const urls = [...new Set(sources.flatMap(({ runbookUrl }) => runbookUrl ?? []))].slice(0, MAX_LINKS);
  const paragraphs = [
    meaning,
    listOf(sources),
    "Run this in the folder of the Pulumi project that made this alert, after `npm ci`:",
    [
      "```",
      ...commands.map((command) => `${OUR_COMMAND} ${command.replace("NAME", name)} --project ${project}`),
      "```",
    ].join("\n"),
    "It prints the next steps. In that folder, node_modules/reliable-pubsub/docs/guides/runbook.md has them all.",
  ];
  return {
    title: `${title}: ${name}`,
    documentation: {
      content: paragraphs.filter(Boolean).join("\n\n"),
      // Monitoring expands ${...} in links too. In the content, the escaped brace stops it.
      links: urls.map((url) => ({ displayName: "Runbook", url: url.replaceAll("${", "$%7B") })),
      mimeType: "text/markdown",
    },
  };
}

function listOf(sources: readonly Source[]): string {
  const lines: string[] = [];
  let bytes = 0;
  for (const line of sources.map(describe)) {
    bytes += Buffer.byteLength(line) + 1;
    if (bytes > BYTES_FOR_SOURCES) break;
    lines.push(line);
  }
  if (lines.length < sources.length) lines.push(`- and ${sources.length - lines.length} more`);
  return lines.join("\n");
}

function describe({ name, consumer, poisonHint }: Source): string {
  const by = consumer ? `is consumed by \`${consumer}\`` : "has no consumer named in the table";
  return `- \`${name}\` ${by}.${poisonHint ? ` A poison message usually means: ${escapeMarkdown(poisonHint)}` : ""}`;
}
