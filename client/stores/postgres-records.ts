// The SQL of the records table.
import type { Database } from "../postgres/database";
import { literal } from "../postgres/driver";
import type { Statement } from "../postgres/prepared";
import { rewindIdOf } from "./keys";
import { RECORD_FORMAT, type Ending, type EventRecord, type forgetting, type Recorded } from "./store";

/** A record as `Records.lookUp` gives it. */
interface RecordJson {
  readonly ending: Ending | null;
  readonly fingerprint: string | null;
  readonly published_at: string | null;
}

type Span = ReturnType<typeof forgetting>;

/** Records are read and deleted this many at a time, so that no statement meets a timeout or holds up a handler. */
const BATCH = 2000;

export function recordedIn(json: string | null | undefined): Recorded | undefined {
  if (!json) return undefined;
  const { ending, fingerprint, published_at: publishedAt } = JSON.parse(json) as RecordJson;
  return {
    ending: ending ?? "handled",
    fingerprint: fingerprint ?? undefined,
    publishedAt: publishedAt ? new Date(publishedAt) : undefined,
  };
}

export class Records {
  private readonly claimTexts: { readonly usual: string; readonly withFormerId: string };
  private readonly writeText: string;
  /** As SQL, by subscription. */
  private readonly rewindIds: Record<string, string> = {};

  /** `table` and `keys` are quoted. */
  constructor(
    private readonly database: Database,
    private readonly table: string,
    keys: string,
    retentionMs: number,
  ) {
    const write = (ending: string, condition: string): string => `INSERT INTO ${table} AS record
        (id, format, subscription, event_id, fingerprint, ordering_key, published_at, ending, processed_at, expires_at)
      SELECT $1::text, ${RECORD_FORMAT}, $2::text, $3::text, $4::text, $5::text, to_timestamp($6::float8 / 1000), ${ending},
        now(), now() + ${retentionMs}::float8 * interval '1 millisecond' ${condition}
      ON CONFLICT (id) DO UPDATE SET (fingerprint, ordering_key, published_at, ending, processed_at, expires_at) = (
        excluded.fingerprint, excluded.ordering_key, excluded.published_at, excluded.ending, excluded.processed_at, excluded.expires_at)`;
    const isFree = `WHERE coalesce(pg_try_advisory_xact_lock($7::bigint), true)
      AND NOT EXISTS (SELECT FROM ${keys} WHERE id IN ($8::text, $9::text))`;
    const hasNoFormerRecord = `AND NOT EXISTS (SELECT FROM ${table} WHERE id = $10::text AND expires_at > now())`;
    const claim = (condition: string): string => `${write("NULL", condition)} WHERE record.expires_at <= now()`;
    this.claimTexts = { usual: claim(isFree), withFormerId: claim(`${isFree} ${hasNoFormerRecord}`) };
    this.writeText = write("nullif($7::text, 'handled')", "");
  }

  /** An expression for an event's record as `RecordJson`, or null if it has none or that has expired. */
  lookUp(record: EventRecord | undefined): string {
    if (!record) return "NULL";
    const ids = `${literal(record.id)}, ${literal(record.formerId ?? record.id)}`;
    return `(SELECT json_build_object('ending', ending, 'fingerprint', fingerprint, 'published_at', published_at)::text
      FROM ${this.table} WHERE id IN (${ids}) AND expires_at > now() LIMIT 1)`;
  }

  /**
   * Records an event as handled, unless it has a record, `lock` is taken, `unlessKey` has a state, or a rewind is under
   * way. The record comes before the handler, so that a racing transaction waits on its row.
   */
  claim(record: EventRecord, { lock = "NULL", unlessKey }: { lock?: string; unlessKey?: string }): Statement {
    const { subscription, formerId } = record;
    const literals = [
      ...fieldsOf(record),
      lock,
      literal(unlessKey),
      (this.rewindIds[subscription] ??= literal(rewindIdOf(subscription))),
    ];
    if (!formerId) return { text: this.claimTexts.usual, literals };
    return { text: this.claimTexts.withFormerId, literals: [...literals, literal(formerId)] };
  }

  /** Writes a record, over any that is there. */
  write(record: EventRecord, ending: Ending): Statement {
    return { text: this.writeText, literals: [...fieldsOf(record), literal(ending)] };
  }

  deletion({ id, formerId = id }: EventRecord): string {
    return `DELETE FROM ${this.table} WHERE id IN (${literal(id)}, ${literal(formerId)})`;
  }

  async deleteExpired(signal: AbortSignal | undefined): Promise<number> {
    // The expiry is checked again as a row is deleted, since a handler may just have renewed it.
    const text = `DELETE FROM ${this.table} WHERE expires_at <= now() AND id = ANY(ARRAY(
      SELECT id FROM ${this.table} WHERE expires_at <= now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED
    )) RETURNING true`;
    let deleted = 0;
    while (!signal?.aborted) {
      const { length } = await this.database.rows(text, [BATCH]);
      deleted += length;
      if (length < BATCH) break;
    }
    return deleted;
  }

  deleteHandled(span: Span): Promise<number> {
    return this.countInStretches(span, (where) => `DELETE FROM ${this.table} ${where} RETURNING true`);
  }

  /** How many of the events that were handled in the span had been published before `time`. */
  countPublishedBefore(span: Span, time: Date): Promise<number> {
    const isOlder = `published_at < ${literal(time.toISOString())}`;
    return this.countInStretches(span, (where) => `SELECT FROM ${this.table} ${where} AND ${isOlder}`);
  }

  /** No index serves the span, so each statement takes the next stretch of the primary key. */
  private async countInStretches({ names, since, until }: Span, query: (where: string) => string): Promise<number> {
    const where = `WHERE id > $1 AND id <= (SELECT last FROM stretch)
      AND subscription = ANY($3) AND ending IS NULL AND processed_at >= $4 AND processed_at < $5`;
    const text = `WITH stretch AS (
      SELECT max(id) AS last FROM (SELECT id FROM ${this.table} WHERE id > $1 ORDER BY id LIMIT $2) AS next
    ), met AS (${query(where)})
    SELECT last, (SELECT count(*)::int FROM met) AS count FROM stretch WHERE last IS NOT NULL`;
    let count = 0;
    for (let after = ""; ;) {
      const values = [after, BATCH, names, since, until];
      const [stretch] = await this.database.rows<{ last: string; count: number }>(text, values);
      if (!stretch) return count;
      count += stretch.count;
      after = stretch.last;
    }
  }
}

function fieldsOf({ id, subscription, eventId, fingerprint, key, publishedAt }: EventRecord): string[] {
  return [...[id, subscription, eventId, fingerprint, key].map(literal), String(publishedAt?.getTime() ?? "NULL")];
}
