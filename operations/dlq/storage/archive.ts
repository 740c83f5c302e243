// The quarantine bucket. docs/reference/formats.md describes both stored formats.
import { hash } from "node:crypto";
import { hostname } from "node:os";
import pLimit from "p-limit";
import { z } from "zod";
import { eventIdOf } from "../../../client/attributes";
import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import { UsageError } from "../../../text/errors";
import type { Letter, StoredMessage } from "../letter";
import { STORAGE_REQUESTS } from "../options";
import { CompactMap } from "../disk/compact-map";
import { allEnded } from "../parallel";
import type { Queue } from "../queue";
import { Bucket, md5, RecordError } from "./bucket";

export interface ArchiveOptions {
  /** Default: the drain's `quarantine-bucket` label. */
  readonly bucket?: string;
  /** Who is acting, for the record. */
  readonly by?: string;
}

const FORMAT = "reliable-pubsub/quarantine";
const VERSION = 1;

const splitManifest = z.object({
  field: z.string().optional(),
  size: z.number().optional(),
  parts: z.array(z.object({ eventId: z.string(), sha256: z.string() })),
});
const recordSchema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  by: z.string(),
  at: z.string(),
  reason: z.string(),
  ticket: z.string().optional(),
  drain: z.string(),
  split: splitManifest.optional(),
  message: z.object({
    id: z.string(),
    publishTime: z.iso.datetime(),
    orderingKey: z.string().optional(),
    attributes: z.record(z.string(), z.string()),
    // Node skips what is not base64, and would give other bytes without a word.
    data: z.string().refine((text) => Buffer.from(text, "base64").toString("base64") === text),
  }),
});

/** The parts that a split sends. */
export type SplitManifest = z.infer<typeof splitManifest>;
type StoredRecord = z.infer<typeof recordSchema>;
/** Why a message is quarantined. */
export type Grounds = Pick<StoredRecord, "reason" | "ticket" | "split">;
export type QuarantineRecord = Omit<StoredRecord, "message"> & { readonly message: StoredMessage };

/** Where the records are, and where the marks of those that were restored. */
type Folder = "quarantine" | "restored";

export interface Listed {
  readonly id: string;
  readonly bytes: number;
  readonly createdAt: Date;
  /** `key` and `event`, each made by `tagOf`. Records of 0.2.0 and before have none. */
  readonly tags?: Readonly<Record<string, string>>;
}

/** Lets a listing tell a record's key and event, so that a search need not download it. */
export const tagOf = (text = ""): string => hash("sha256", text).slice(0, 16);

/** One drain's records. */
export class Archive {
  /** Where its records are, as a `gs://` address. */
  readonly address: string;
  /** Callers take their turns through this, so that they can look for a stop just before each request. */
  readonly inTurn = pLimit(STORAGE_REQUESTS);
  private readonly bucket: Bucket;
  private readonly drain: Queue["drain"];
  private readonly by: string;

  constructor({ live, drain }: Queue, options: ArchiveOptions) {
    const bucket = options.bucket ?? drain.labels[BUCKET_LABEL];
    if (!bucket)
      throw new UsageError(
        `no message is dropped without a record, and ${drain.name} has no ${BUCKET_LABEL} label; ` +
          "name a bucket with --bucket",
      );
    this.bucket = new Bucket(live.connection, bucket);
    this.drain = drain;
    this.by = options.by ?? hostname();
    this.address = `gs://${bucket}/${this.prefixOf("quarantine")}`;
  }

  /** Looks at the bucket first, because a missing bucket and a missing record both answer 404. */
  static async open(queue: Queue, options: ArchiveOptions): Promise<Archive> {
    const archive = new Archive(queue, options);
    await archive.bucket.first(archive.prefixOf("quarantine"), 1);
    return archive;
  }

  /** Resolves once the bucket is known to hold this very message, with this split if it has one. */
  async keep(letter: Letter, grounds: Grounds): Promise<void> {
    const { id, publishTime, orderingKey, attributes, data } = letter;
    const message = {
      id,
      publishTime: publishTime.toISOString(),
      orderingKey,
      attributes,
      data: data.toString("base64"),
    };
    const record = {
      format: FORMAT,
      version: VERSION,
      ...this.signature(),
      ...grounds,
      drain: this.drain.path,
      message,
    };
    if (
      await this.bucket.create(this.objectOf("quarantine", id), record, {
        key: tagOf(orderingKey),
        event: tagOf(eventIdOf(letter)),
      })
    )
      return;
    if (!(await this.holds(letter, grounds.split))) throw new RecordError(`${this.address} did not keep its record`);
  }

  /** Whether the letter has a record. Throws a `RecordError` if the record is of another message, or another split. */
  async holds(letter: Letter, split: SplitManifest | undefined): Promise<boolean> {
    const record = await this.read(letter.id);
    if (!record) return false;
    const identity = ({ data, orderingKey, attributes }: StoredMessage): string =>
      JSON.stringify([md5(data), orderingKey, Object.entries(attributes).sort(([a], [b]) => (a < b ? -1 : 1))]);
    if (identity(record.message) !== identity(letter))
      throw new RecordError(`${this.address} holds a different message under its ID; use another --bucket`);
    if (JSON.stringify(record.split?.parts) === JSON.stringify(split?.parts)) return true;
    if (!record.split) throw new RecordError("it has been quarantined whole; finish that with `dlq quarantine`");
    const { field, size, parts } = record.split;
    const how = field === undefined ? `the same ${parts.length} parts` : `--field ${field} --size ${size}`;
    throw new RecordError(`a split of it has begun, and parts may be out; finish that with \`dlq split\` and ${how}`);
  }

  /** Undefined if there is no such record. */
  async read(id: string): Promise<QuarantineRecord | undefined> {
    const bytes = await this.bucket.download(this.objectOf("quarantine", id));
    if (!bytes) return undefined;
    const json = parseRecord(bytes);
    const { data, publishTime, ...rest } = json.message;
    return { ...json, message: { ...rest, data: Buffer.from(data, "base64"), publishTime: new Date(publishTime) } };
  }

  /** Notes that records have been replayed, as they are or repaired, so that the next `restore` passes them by. */
  async markRestored(letters: readonly Pick<Letter, "id">[]): Promise<void> {
    const mark = { format: "reliable-pubsub/restored", version: 1, ...this.signature(), drain: this.drain.path };
    const write = (id: string): Promise<boolean> => this.bucket.create(this.objectOf("restored", id), { ...mark, id });
    await allEnded(letters.map(({ id }) => this.inTurn(write, id)));
  }

  async *list(folder: Folder): AsyncGenerator<Listed> {
    const prefix = this.prefixOf(folder);
    for await (const { name, size, timeCreated, metadata } of this.bucket.list(prefix)) {
      const id = /^([^/]+)\.json$/.exec(name.slice(prefix.length))?.[1];
      if (id) yield { id, bytes: Number(size), createdAt: new Date(timeCreated), tags: metadata };
    }
  }

  /** The IDs that have a record, or a mark. */
  async ids(folder: Folder): Promise<CompactMap> {
    const ids = new CompactMap();
    for await (const { id } of this.list(folder)) ids.add(id);
    return ids;
  }

  private signature(): { by: string; at: string } {
    return { by: this.by, at: new Date().toISOString() };
  }

  private prefixOf(folder: Folder): string {
    return `dlq-${folder}/${this.drain.name}/`;
  }

  private objectOf(folder: Folder, id: string): string {
    return `${this.prefixOf(folder)}${id}.json`;
  }
}

function parseRecord(bytes: Buffer): StoredRecord {
  let json: StoredRecord | undefined;
  try {
    json = JSON.parse(bytes.toString()) as StoredRecord;
    // Zod's copy is not used, because it would drop an attribute named `__proto__`.
    recordSchema.parse(json);
    return json;
  } catch {
    const isNewer = json?.format === FORMAT && json.version > VERSION;
    throw new RecordError(
      isNewer ? "its record is of a newer version; upgrade reliable-pubsub" : "its object is not a quarantine record",
    );
  }
}

/** For `.catch`: gives undefined for a fault of one record, and rethrows a failure of the bucket. */
export function tolerateRecordError(error: unknown): undefined {
  if (error instanceof RecordError) return undefined;
  throw error;
}
