import { Option, type Command } from "@commander-js/extra-typings";
import { groupBy } from "../../model/group-by";
import { find, type Story } from "../../operations/find";
import type { Sighting, Wanted } from "../../operations/find/sighting";
import { ourCommand, type Connection } from "../../operations/google";
import { UsageError } from "../../text/errors";
import { addFlags, PROJECT_FLAGS } from "../flags";
import { count, present, print, printJson, printTable, say, warn, type Cell } from "../output";
import { OUTBOX_FLAG, STORE_FLAGS, withStore } from "../store";
import * as values from "../values";
import { DRAIN_READING } from "./dlq/flags";
import { inSession } from "./dlq/session";

const FLAGS = [
  new Option("--event-id <id>", "look for this event, in place of a key"),
  new Option("--subscription <name>", "look only at this one (default: all of the project's)").argParser(values.text),
  ...PROJECT_FLAGS,
  ...STORE_FLAGS,
  OUTBOX_FLAG,
  ...DRAIN_READING,
  new Option("--json", "print every event as JSON"),
] as const;

/** Of a long run of events in one state, so many are shown at each end. */
const AT_EACH_END = 4;
const UNSEEN =
  "Events that are not yet delivered, or that a consumer is still retrying, are not shown. See the consumer's log.";
const NEEDS_A_PERSON = new Set(["dead-letter", "quarantined"]);

export function define(command: Command): void {
  addFlags(command.argument("[key]", "an ordering key"), FLAGS).action((key, flags) => {
    const wanted = wantedOf(key, flags.eventId);
    return inSession("", flags, async ({ connection, options, clearBar }) => {
      const { subscription } = flags;
      const story = await withStore(flags, (store) =>
        find(connection, wanted, { ...options, subscription, store }),
      ).finally(clearBar);
      const ok = story.events.length > 0 && story.unread.length === 0;
      if (flags.json) printJson({ ok, ...story });
      else show(story, wanted, connection);
      if (!ok) process.exitCode = 1;
    });
  });
}

function wantedOf(key: string | undefined, eventId: string | undefined): Wanted {
  if (key && eventId === undefined) return { key };
  if (eventId && key === undefined) return { eventId };
  throw new UsageError("say what to look for: either an ordering key, or --event-id ID");
}

function show({ events, unread, notes }: Story, wanted: Wanted, connection: Connection): void {
  const what = wanted.key === undefined ? `Event ${wanted.eventId}` : `Key ${wanted.key}`;
  if (events.length === 0) {
    say(`${what} was not found.`);
    if (wanted.key !== undefined) print("What was handled before 0.3.0 is found only by --event-id.");
  } else {
    const key = events.find((event) => event.key)?.key;
    say(wanted.key === undefined && key ? `${what}, of key ${key}:` : `${what}:`);
    printTable(["On", "When", "Event", "State", ""], [...groupBy(events, ({ on }) => on).values()].flatMap(rowsOf));
  }
  if (wanted.key !== undefined || events.length === 0) print(UNSEEN);
  const commands = new Set(events.flatMap(({ next }) => (next ? [ourCommand(connection, next)] : [])));
  if (commands.size > 0) print("\nOnce the cause is fixed:");
  for (const line of commands) print(`  ${line}`);
  warn([...unread, ...notes]);
}

/** It leaves out the middle of each long run of events in one state. */
function rowsOf(events: readonly Sighting[]): Cell[][] {
  const rows: Cell[][] = [];
  let hidden = 0;
  for (const [index, event] of events.entries()) {
    const around = events.slice(Math.max(index - AT_EACH_END, 0), index + AT_EACH_END + 1);
    if (around.length > 2 * AT_EACH_END && around.every(({ state }) => state === event.state)) hidden++;
    else {
      if (hidden > 0) rows.push(["", "", `and ${count(hidden, "more", "more")}`, event.state, ""]);
      hidden = 0;
      rows.push(rowOf(event));
    }
  }
  return rows;
}

function rowOf({ on, at, eventId, state, id, blocksKey, detail }: Sighting): Cell[] {
  const about = present([blocksKey && "blocks the key", id && `ID ${id}`, detail]).join("; ");
  return [on, at.toISOString(), eventId, NEEDS_A_PERSON.has(state) ? { text: state, colour: "yellow" } : state, about];
}
