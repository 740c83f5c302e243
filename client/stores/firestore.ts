import { refuseUnknown, requireName, type OptionNames } from "../options";
import {
  dueField,
  keyFields,
  recordFields,
  recordIn,
  stateIn,
  withoutUndefined,
  type KeyFields,
  type RecordFields,
  type SavedFields,
} from "./firestore-documents";
import {
  answerOf,
  pagesOf,
  transact,
  type Access,
  type Document,
  type FirestoreDatabase,
  type Query,
  type Snapshot,
} from "./firestore-transaction";
import {
  blockedKeysOf,
  KeyHeldError,
  envelopeOf,
  KEY_FORMAT,
  mayRun,
  messageOf,
  rewindIdOf,
  type BlockedKey,
  type Change,
  type Found,
  type KeyedRecord,
  type KeyStore,
  type SavedEvent,
} from "./keys";
import {
  forgetting,
  requireFullName,
  retentionOf,
  seekFallsShort,
  type AttemptLink,
  type Effect,
  type Ending,
  type EventRecord,
  type ForgetOptions,
  type Recorded,
  type StoreOptions,
} from "./store";

export interface FirestoreStoreOptions extends StoreOptions {
  /** A second one ends in `Keys`. Default: `processedEvents`. */
  readonly collection?: string;
}

/** `pieces` counts those of the event's saved copy. */
type FoundWithPieces = Found & { readonly pieces?: number };

const OPTIONS: OptionNames<FirestoreStoreOptions> = { retentionMs: true, collection: true };
/** A document holds 1 MiB and a message 10 MB, so a saved event's body is kept in pieces. */
const PIECE_BYTES = 1_000_000;

/** Records each event in Firestore, in the transaction that the handler gets. */
export class FirestoreStore<Transaction extends object> implements KeyStore<Transaction> {
  private readonly records: string;
  private readonly keys: string;
  private readonly retentionMs: number;

  constructor(
    private readonly firestore: FirestoreDatabase<Transaction>,
    options: FirestoreStoreOptions = {},
  ) {
    refuseUnknown(options, OPTIONS);
    this.records = requireName("collection", options.collection ?? "processedEvents");
    this.keys = `${this.records}Keys`;
    this.retentionMs = retentionOf(options);
  }

  /** Deletes the records of what was handled in a span of time, so that it can run again, and returns their number. */
  async forget(options: ForgetOptions): Promise<number> {
    const { names, since, until, seekTo } = forgetting(options, this.retentionMs);
    const inSpan = async function* (firstPage: Query<RecordFields>): AsyncGenerator<Snapshot<RecordFields>[]> {
      // The times are compared here, since `processedAt` should be exempt from indexing.
      for await (const page of pagesOf(firstPage)) {
        yield page.filter((document) => {
          const record = recordIn(document);
          return record?.ending === "handled" && record.processedAt >= since && record.processedAt < until;
        });
      }
    };
    const records = this.query<RecordFields>(this.records).where("subscription", "in", names);
    if (seekTo) {
      if ((await this.blockedKeys(options.subscription)).length > 0) throw seekFallsShort("has keys that are blocked");
      for await (const page of inSpan(records)) {
        if (page.some((document) => (recordIn(document)?.publishedAt ?? seekTo) < seekTo))
          throw seekFallsShort("handled older events in that span");
      }
    }
    let deleted = 0;
    for await (const page of inSpan(records))
      deleted += (await Promise.all(page.map(({ ref }) => ref.delete()))).length;
    return deleted;
  }

  /** The keys that are blocked or have saved events, oldest first. */
  async blockedKeys(subscription: string): Promise<BlockedKey[]> {
    const { docs } = await answerOf(this.keysOf(requireFullName(subscription)).get());
    return blockedKeysOf(docs.flatMap((key) => stateIn(key) ?? []));
  }

  once(record: EventRecord, effect: Effect<Transaction>, attempt?: AttemptLink): Promise<boolean> {
    return transact(this.firestore, attempt, {
      read: (access) =>
        Promise.all([
          this.recordOf(access, record),
          record.keyId && access.get(this.keyOf(record.keyId)).then(stateIn),
          record.keyId && this.isPaused(access, record),
        ]),
      async decide([recorded, state, isPaused], transaction) {
        // A rewind keeps the record of an event that is to run again, so its key's state comes first.
        if (state || isPaused) throw new KeyHeldError();
        if (recorded) attempt?.onRepeat(recorded.fingerprint);
        else await effect(transaction);
        return !recorded;
      },
      write: (access, isNew) => isNew && this.writeRecord(access, record, "handled"),
    });
  }

  handleInKey<C extends Change>(
    record: KeyedRecord,
    decide: (found: Found, transaction: Transaction) => C | Promise<C>,
    attempt?: AttemptLink,
  ): Promise<C> {
    return transact<Transaction, FoundWithPieces, C>(this.firestore, attempt, {
      read: (access) => this.find(access, record),
      decide: async (found, transaction) => decide(found, transaction),
      write: (access, change, found) => this.apply(access, record, change, found),
    });
  }

  updateKey<C extends Change>(record: KeyedRecord, decide: (found: Found) => C | Promise<C>): Promise<C> {
    return this.handleInKey(record, (found) => decide(found));
  }

  async firstSaved(keyId: string): Promise<SavedEvent | undefined> {
    if (!mayRun(stateIn(await answerOf(this.keyOf(keyId).get())))) return undefined;
    const [first] = (await answerOf(this.firstOf(keyId).get())).docs;
    const fields = first?.data();
    if (!first || !fields) return undefined;
    const { envelope, pieces, bytes = pieces * PIECE_BYTES } = fields;
    const readBody = async (): Promise<Buffer | undefined> => {
      const documents = this.piecesOf({ keyId, id: first.id }, pieces);
      const found = await answerOf(Promise.all(documents.map((piece) => piece.get())));
      const body = found.flatMap((piece) => piece.data()?.data ?? []);
      return body.length === pieces ? Buffer.concat(body) : undefined;
    };
    return { message: messageOf(envelope), bytes, readBody };
  }

  async keyIds(subscription: string, { released, limit }: { released: boolean; limit: number }): Promise<string[]> {
    const queries = [this.keysOf(subscription).where("state.released", "==", released)];
    if (released) {
      const delayed = this.query<KeyFields>(this.keys).where("due", ">=", dueField(subscription, new Date(0)));
      queries.push(delayed.where("due", "<=", dueField(subscription, new Date())));
    }
    const pages = await answerOf(Promise.all(queries.map((query) => query.limit(limit).get())));
    return pages.flatMap(({ docs }) => docs.map(({ id }) => id));
  }

  /** An event's record, unless that has expired. */
  private async recordOf(access: Access, { id, formerId }: EventRecord): Promise<Recorded | undefined> {
    for (const each of formerId ? [id, formerId] : [id]) {
      const record = recordIn(await access.get(this.doc<RecordFields>(`${this.records}/${each}`)));
      // A TTL policy deletes up to a day late, so the expiry is checked here too.
      if (record && record.expiresAt > new Date()) return record;
    }
    return undefined;
  }

  private async isPaused(access: Access, { subscription }: EventRecord): Promise<boolean> {
    return Boolean((await access.get(this.doc(`${this.keys}/${rewindIdOf(subscription)}`))).data());
  }

  private async find(access: Access, record: KeyedRecord): Promise<FoundWithPieces> {
    const [state, recorded, original, isPaused] = await Promise.all([
      access.get(this.keyOf(record.keyId)).then(stateIn),
      this.recordOf(access, record),
      record.original && this.recordOf(access, record.original),
      this.isPaused(access, record),
    ]);
    const found = { state, recorded, original, isPaused };
    const copy = state && (await access.get(this.savedCopyOf(record))).data();
    if (!copy) return found;
    const { position, fingerprint, envelope, pieces } = copy;
    const [first] = (await access.get(this.firstOf(record.keyId))).docs;
    const saved = { position, fingerprint, isFirst: first?.id === record.id, message: messageOf(envelope) };
    return { ...found, saved, pieces };
  }

  private apply(access: Access, record: KeyedRecord, change: Change, { pieces = 0 }: FoundWithPieces): void {
    const { id, formerId = id, keyId, subscription, fingerprint, original } = record;
    const { state, join, leave } = change;
    if (change.record === null)
      for (const each of new Set([id, formerId])) access.delete(this.doc(`${this.records}/${each}`));
    if (change.record) this.writeRecord(access, record, change.record);
    if (change.splitsOriginal && original) this.writeRecord(access, original, "split");
    if (leave)
      for (const document of [this.savedCopyOf(record), ...this.piecesOf(record, pieces)]) access.delete(document);
    if (join) {
      const { position, message } = join;
      const bytes = message.data.length;
      const documents = this.piecesOf(record, Math.ceil(bytes / PIECE_BYTES));
      const fields = { position, envelope: envelopeOf(message), pieces: documents.length, bytes, fingerprint };
      access.set(this.savedCopyOf(record), withoutUndefined(fields));
      for (const [index, piece] of documents.entries()) {
        access.set(piece, { data: message.data.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES) });
      }
    }
    if (state === null) access.delete(this.keyOf(keyId));
    if (state)
      access.set(this.keyOf(keyId), withoutUndefined({ format: KEY_FORMAT, ...keyFields(subscription, state) }));
  }

  private writeRecord(access: Access, record: EventRecord, ending: Ending): void {
    access.set(this.doc(`${this.records}/${record.id}`), recordFields(record, ending, this.retentionMs));
  }

  private keyOf(keyId: string): Document<KeyFields> {
    return this.doc(`${this.keys}/${keyId}`);
  }

  private keysOf(subscription: string): Query<KeyFields> {
    return this.query<KeyFields>(this.keys).where("subscription", "==", subscription);
  }

  private savedCopyOf({ keyId, id }: KeyedRecord): Document<SavedFields> {
    return this.doc(`${this.keys}/${keyId}/waiting/${id}`);
  }

  private firstOf(keyId: string): Query<SavedFields> {
    return this.query<SavedFields>(`${this.keys}/${keyId}/waiting`).orderBy("position").limit(1);
  }

  private piecesOf({ keyId, id }: Pick<KeyedRecord, "keyId" | "id">, length: number): Document<{ data: Buffer }>[] {
    return Array.from({ length }, (_, index) => this.doc(`${this.keys}/${keyId}/waiting/${id}/pieces/${index}`));
  }

  private doc<Fields>(path: string): Document<Fields> {
    return this.firestore.doc(path) as Document<Fields>;
  }

  private query<Fields>(path: string): Query<Fields> {
    return this.firestore.collection(path) as Query<Fields>;
  }
}
