import type { Firestore } from "@google-cloud/firestore";
import pLimit from "p-limit";
import type { IncomingMessage } from "../../client/attributes";
import { FirestoreStore } from "../../client/stores/firestore";
import {
  recordIn,
  stateIn,
  type KeyFields,
  type RecordFields,
  type SavedFields,
} from "../../client/stores/firestore-documents";
import {
  answerOf,
  pagesOf,
  type Document,
  type FirestoreDatabase,
  type Query,
  type Snapshot,
} from "../../client/stores/firestore-transaction";
import { KEY_FORMAT, messageOf, type KeyedRecord } from "../../client/stores/keys";
import type { OrderedRecord, ServiceStore, StoredKey } from "./service-store";

const READS_AT_ONCE = 32;

export class FirestoreServiceStore implements ServiceStore {
  readonly client: FirestoreStore<object>;
  private readonly database: FirestoreDatabase<object>;
  private readonly keysPath: string;
  private readonly inTurn = pLimit(READS_AT_ONCE);

  constructor(
    private readonly firestore: Firestore,
    readonly address: string,
    private readonly collection: string,
  ) {
    this.database = firestore;
    this.client = new FirestoreStore(this.database, { collection });
    this.keysPath = `${collection}Keys`;
  }

  async outbox(): Promise<undefined> {}

  async *recordsOf(names: readonly string[]): AsyncGenerator<OrderedRecord[]> {
    const query = this.query<RecordFields>(this.collection).where("subscription", "in", names);
    for await (const page of pagesOf(query)) yield page.flatMap(orderedRecord);
  }

  async recordsOfKey(key: string, limit: number): Promise<OrderedRecord[]> {
    const query = this.query<RecordFields>(this.collection).where("key", "==", key).limit(limit);
    return (await answerOf(query.get())).docs.flatMap(orderedRecord);
  }

  async recordsById(ids: readonly string[]): Promise<OrderedRecord[]> {
    return (await this.inTurn.map(ids, (id) => this.read<RecordFields>(`${this.collection}/${id}`))).flatMap(
      orderedRecord,
    );
  }

  async keys(keyIds: readonly string[]): Promise<StoredKey[]> {
    return (await this.inTurn.map(keyIds, (id) => this.read<KeyFields>(`${this.keysPath}/${id}`))).flatMap(storedKey);
  }

  /** A query across keys would need an index that the user must create, so it asks each key that has saved events. */
  async keysSaving(events: readonly KeyedRecord[]): Promise<StoredKey[]> {
    const found: StoredKey[] = [];
    for (const { id, subscription } of events) {
      const ask = async (key: StoredKey): Promise<void> => {
        if ((await this.read(`${this.keysPath}/${key.keyId}/waiting/${id}`)).data()) found.push(key);
      };
      for await (const page of pagesOf(this.query<KeyFields>(this.keysPath).where("subscription", "==", subscription)))
        await this.inTurn.map(page.flatMap(storedKey), ask);
    }
    return found;
  }

  async savedOf(keyId: string, limit = Infinity): Promise<IncomingMessage[]> {
    const saved: SavedFields[] = [];
    for await (const page of pagesOf(
      this.query<SavedFields>(`${this.keysPath}/${keyId}/waiting`).orderBy("position"),
    )) {
      if (saved.push(...page.flatMap((document) => document.data() ?? [])) >= limit) break;
    }
    return saved.slice(0, limit).map(({ envelope }) => messageOf(envelope));
  }

  async readPlan(id: string): Promise<string | undefined> {
    return (await this.read<{ plan: string }>(`${this.keysPath}/${id}`)).data()?.plan;
  }

  async writePlan(id: string, plan: string | undefined): Promise<void> {
    const document = this.firestore.doc(`${this.keysPath}/${id}`);
    await (plan === undefined ? document.delete() : document.set({ format: KEY_FORMAT, plan }));
  }

  /** Each handler's transaction has read the plan's document, so none that began earlier can commit after that write. */
  async awaitHandlers(): Promise<void> {}

  close(): Promise<void> {
    return this.firestore.terminate();
  }

  private read<Fields>(path: string): Promise<Snapshot<Fields>> {
    return answerOf((this.database.doc(path) as Document<Fields>).get());
  }

  private query<Fields>(path: string): Query<Fields> {
    return this.database.collection(path) as Query<Fields>;
  }
}

function orderedRecord(document: Snapshot<RecordFields>): OrderedRecord[] {
  const record = recordIn(document);
  const { seconds = 0, nanoseconds = 0 } = document.updateTime ?? {};
  return record ? [{ ...record, order: BigInt(seconds) * 1_000_000n + BigInt(nanoseconds) / 1000n }] : [];
}

function storedKey(document: Snapshot<KeyFields>): StoredKey[] {
  const state = stateIn(document);
  const subscription = document.data()?.subscription;
  return state && subscription ? [{ keyId: document.id, subscription, state }] : [];
}
