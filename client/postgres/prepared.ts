// Planning a statement costs more than running it, so those that open each event's transaction are prepared.
// They are prepared in SQL, because that lets several go in one round trip.
import { randomBytes } from "node:crypto";
import type { Session } from "./session";

/** `text` has `$1`, `$2` and so on, each with a cast. `literals` are their values, as SQL. */
export interface Statement {
  readonly text: string;
  readonly literals: readonly string[];
}

/** By connection, and then by its text, the name of each statement that is prepared. */
const prepared = new WeakMap<object, Map<string, string>>();

/** The SQL that runs the statement on this session's connection. */
export function sqlFor({ client }: Session, { text, literals }: Statement): string {
  const name = prepared.get(client)?.get(text);
  if (name) return `EXECUTE ${name}(${literals.join(", ")})`;
  return text.replace(/"[^"]*"|\$(\d+)/g, (quoted, number?: string) =>
    number ? (literals[Number(number) - 1] ?? "") : quoted,
  );
}

/** Prepares those that are not. Behind a pooler, which shows itself by a process ID of its own, it does nothing. */
export async function prepare(session: Session, statements: readonly Statement[]): Promise<void> {
  const { client, backend } = session;
  if (!backend || backend.pid !== client.processID) return;
  const names = prepared.get(client) ?? new Map<string, string>();
  prepared.set(client, names);
  for (const { text } of statements) {
    if (names.has(text)) continue;
    // Another copy of this package may use the same connection, so the name is random.
    const name = `reliable_pubsub_${randomBytes(8).toString("hex")}`;
    await session.own(`PREPARE ${name} AS ${text}`);
    names.set(text, name);
  }
}
