import { refuseUnknown, requireName, type OptionNames } from "../options";
import {
  answerOf,
  transact,
  type Access,
  type Document,
  type FirestoreDatabase,
  type Query,
  type Snapshot,
} from "./firestore-transaction";
import {
  blockedKeysOf,
  dueOf,
  KeyHeldError,
  envelopeOf,
  KEY_FORMAT,
  messageOf,
  type BlockedKey,
  type Change,
  type Found,
  type KeyedRecord,
  type KeyState,
  type KeyStore,
  type SavedEvent,
} from "./keys";
import {
  forgetting,
  RECORD_FORMAT,
  requireFullName,
  retentionOf,
  type AttemptLink,
  type Effect,
  type EventRecord,
  type ForgetOptions,
  type StoreOptions,
} from "./store";

export interface FirestoreStoreOptions extends StoreOptions {
  /** A second one ends in `Keys`. Default: `processedEvents`. */
  readonly collection?: string;
}

interface Timestamp {
  toMillis(): number;
}

interface RecordFields {
  readonly processedAt: Timestamp;
  readonly expiresAt: Timestamp;
  readonly fingerprint?: string;
}

interface SavedFields {
  readonly position: string;
  readonly envelope: string;
  readonly pieces: number;
  readonly bytes?: number;
  readonly fingerprint?: string;
}

/** A key with `due` has neither `true` nor `false` in `released`, so the query for each leaves it out. */
interface KeyFields {
  readonly subscription: string;
  readonly state: Omit<KeyState, "released"> & { readonly released: boolean | "due" };
  readonly due?: string;
}

/** `pieces` counts those of the event's saved copy. */
type FoundWithPieces = Found & { readonly pieces?: number };

const OPTIONS: OptionNames<FirestoreStoreOptions> = { retentionMs: true, collection: true };
/** A document holds 1 MiB and a message 10 MB, so a saved event's body is kept in pieces. */
const PIECE_BYTES = 1_000_000;
const PAGE = 500;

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
    const { names, since, until } = forgetting(options);
    // The times are compared here, since `processedAt` should be exempt from indexing.
    const isDue = (record: Snapshot<RecordFields>): boolean => {
      const time = record.data()?.processedAt.toMillis() ?? NaN;
      return time >= +since && time < +until;
    };
    const firstPage = this.query<RecordFields>(this.records).where("subscription", "in", names).limit(PAGE);
    let deleted = 0;
    for (let page = firstPage; ;) {
      const { docs } = await answerOf(page.get());
      const last = docs.at(-1);
      if (!last) return deleted;
      deleted += (await Promise.all(docs.filter(isDue).map(({ ref }) => ref.delete()))).length;
      page = firstPage.startAfter(last);
    }
  }

  /** The keys that are blocked or have saved events, oldest first. */
  async blockedKeys(subscription: string): Promise<BlockedKey[]> {
    const { docs } = await answerOf(this.keysOf(requireFullName(subscription)).get());
    return blockedKeysOf(docs.flatMap((key) => stateIn(key) ?? []));
  }

  once(record: EventRecord, effect: Effect<Transaction>, attempt?: AttemptLink): Promise<boolean> {
    return transact(this.firestore, attempt, {
      read: async (access) => ({
        known: await this.recordOf(access, record),
        isKeyHeld: Boolean(record.keyId && (await access.get(this.keyOf(record.keyId))).data()),
      }),
      async decide({ known, isKeyHeld }, transaction) {
        if (!known && isKeyHeld) throw new KeyHeldError();
        if (known) attempt?.onRepeat(known.fingerprint);
        else await effect(transaction);
        return !known;
      },
      write: (access, isNew) => isNew && this.writeRecord(access, record),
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
    if (!stateIn(await answerOf(this.keyOf(keyId).get()))?.released) return undefined;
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
  private async recordOf(access: Access, { id, formerId }: EventRecord): Promise<RecordFields | undefined> {
    for (const each of formerId ? [id, formerId] : [id]) {
      const fields = (await access.get(this.doc<RecordFields>(`${this.records}/${each}`))).data();
      // A TTL policy deletes up to a day late, so the expiry is checked here too.
      if (fields && fields.expiresAt.toMillis() > Date.now()) return fields;
    }
    return undefined;
  }

  private async find(access: Access, record: KeyedRecord): Promise<FoundWithPieces> {
    const state = stateIn(await access.get(this.keyOf(record.keyId)));
    const known = await this.recordOf(access, record);
    const copy = state && (await access.get(this.savedCopyOf(record))).data();
    const found = { isDone: Boolean(known), state, fingerprint: known?.fingerprint ?? copy?.fingerprint };
    if (!copy) return found;
    const [first] = (await access.get(this.firstOf(record.keyId))).docs;
    return { ...found, saved: { position: copy.position, isFirst: first?.id === record.id }, pieces: copy.pieces };
  }

  private apply(access: Access, record: KeyedRecord, change: Change, { pieces = 0 }: FoundWithPieces): void {
    const { keyId, subscription, fingerprint } = record;
    const { state, join, leave } = change;
    if (change.record) this.writeRecord(access, record);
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

  private writeRecord(access: Access, { id, subscription, eventId, fingerprint }: EventRecord): void {
    access.set(this.doc(`${this.records}/${id}`), {
      ...withoutUndefined({ format: RECORD_FORMAT, subscription, eventId, fingerprint }),
      processedAt: new Date(),
      expiresAt: new Date(Date.now() + this.retentionMs),
    });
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

/** One field has both, because a query on two would need an index that the user must create. */
const dueField = (subscription: string, time: Date): string => `${subscription} ${time.toISOString()}`;

function keyFields(subscription: string, state: KeyState): KeyFields {
  const due = dueOf(state);
  return due
    ? { subscription, state: { ...state, released: "due" }, due: dueField(subscription, due) }
    : { subscription, state };
}

function stateIn(key: Snapshot<KeyFields>): KeyState | undefined {
  const state = key.data()?.state;
  return state && { ...state, released: state.released !== false };
}

/** Firestore refuses a field that is undefined, at any depth. */
const withoutUndefined = (fields: object): object => JSON.parse(JSON.stringify(fields)) as object;
