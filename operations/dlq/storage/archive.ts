// The quarantine bucket. docs/dlq.md describes both stored formats.
import { hostname } from "node:os";
import pLimit from "p-limit";
import { z } from "zod";
import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import { InputError } from "../errors";
import type { Letter, StoredMessage } from "../letter";
import { STORAGE_REQUESTS } from "../limits";
import { CompactMap } from "../ordering/compact-map";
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

const splitPlan = z.object({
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
  split: splitPlan.optional(),
  message: z.object({
    id: z.string(),
    publishTime: z.iso.datetime(),
    orderingKey: z.string().optional(),
    attributes: z.record(z.string(), z.string()),
    // Node skips what is not base64, and would give other bytes without a word.
    data: z.string().refine((text) => Buffer.from(text, "base64").toString("base64") === text),
  }),
});

export type SplitPlan = z.infer<typeof splitPlan>;
type QuarantineRecord = z.infer<typeof recordSchema>;
export type Why = Pick<QuarantineRecord, "reason" | "ticket" | "split">;
export type Entry = Omit<QuarantineRecord, "message"> & { readonly message: StoredMessage };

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
      throw new InputError(
        `no message is dropped without a record, and ${drain.name} has no ${BUCKET_LABEL} label; ` +
          "name a bucket with --bucket",
      );
    this.bucket = new Bucket(live.connection, bucket);
    this.drain = drain;
    this.by = options.by ?? hostname();
    this.address = `gs://${bucket}/${this.folder("quarantine")}`;
  }

  /** Looks at the bucket first, because a missing bucket and a missing record both answer 404. */
  static async open(queue: Queue, options: ArchiveOptions): Promise<Archive> {
    const archive = new Archive(queue, options);
    await archive.bucket.first(archive.folder("quarantine"), 1);
    return archive;
  }

  /** Resolves once the bucket is known to hold this very message, with this plan. */
  async keep(letter: Letter, why: Why): Promise<void> {
    const { id, publishTime, orderingKey, attributes, data } = letter;
    const message = {
      id,
      publishTime: publishTime.toISOString(),
      orderingKey,
      attributes,
      data: data.toString("base64"),
    };
    const record = { format: FORMAT, version: VERSION, ...this.signature(), ...why, drain: this.drain.path, message };
    if (await this.bucket.create(this.objectOf("quarantine", id), record)) return;
    if (!(await this.holds(letter, why.split))) throw new RecordError(`${this.address} did not keep its record`);
  }

  /** Whether there is a record of it already. Throws if that is of another message, or of another plan. */
  async holds(letter: Letter, split: SplitPlan | undefined): Promise<boolean> {
    const entry = await this.read(letter.id);
    if (!entry) return false;
    const identity = ({ data, orderingKey, attributes }: StoredMessage): string =>
      JSON.stringify([md5(data), orderingKey, Object.entries(attributes).sort(([a], [b]) => (a < b ? -1 : 1))]);
    if (identity(entry.message) !== identity(letter))
      throw new RecordError(`${this.address} holds a different message under its ID; use another --bucket`);
    if (JSON.stringify(entry.split?.parts) === JSON.stringify(split?.parts)) return true;
    if (!entry.split) throw new RecordError("it has been quarantined whole; finish that with `dlq quarantine`");
    const { field, size, parts } = entry.split;
    const how = field === undefined ? `the same ${parts.length} parts` : `--field ${field} --size ${size}`;
    throw new RecordError(`a split of it has begun, and parts may be out; finish that with \`dlq split\` and ${how}`);
  }

  /** Undefined if there is none. */
  async read(id: string): Promise<Entry | undefined> {
    const bytes = await this.bucket.download(this.objectOf("quarantine", id));
    if (!bytes) return undefined;
    let json: QuarantineRecord | undefined;
    try {
      // The parsed copy is not used, because it would drop an attribute named `__proto__`.
      recordSchema.parse((json = JSON.parse(bytes.toString()) as QuarantineRecord));
    } catch {
      const isNewer = json?.format === FORMAT && json.version > VERSION;
      throw new RecordError(
        isNewer ? "its record is of a newer version; upgrade reliable-pubsub" : "its object is not a quarantine record",
      );
    }
    const { data, publishTime, ...rest } = json.message;
    return { ...json, message: { ...rest, data: Buffer.from(data, "base64"), publishTime: new Date(publishTime) } };
  }

  /** Notes that records have been replayed, as they are or repaired, so that the next `restore` passes them by. */
  async markRestored(letters: readonly Pick<Letter, "id">[]): Promise<void> {
    const mark = { format: "reliable-pubsub/restored", version: 1, ...this.signature(), drain: this.drain.path };
    const write = (id: string): Promise<boolean> => this.bucket.create(this.objectOf("restored", id), { ...mark, id });
    await allEnded(letters.map(({ id }) => this.inTurn(write, id)));
  }

  async *list(kind: "quarantine" | "restored"): AsyncGenerator<{ id: string; bytes: number; createdAt: Date }> {
    const prefix = this.folder(kind);
    for await (const { name, size, timeCreated } of this.bucket.list(prefix)) {
      const id = /^([^/]+)\.json$/.exec(name.slice(prefix.length))?.[1];
      if (id) yield { id, bytes: Number(size), createdAt: new Date(timeCreated) };
    }
  }

  /** The IDs that have a record, or a mark. */
  async ids(kind: "quarantine" | "restored"): Promise<CompactMap<never>> {
    const ids = new CompactMap<never>();
    for await (const { id } of this.list(kind)) ids.add(id);
    return ids;
  }

  private signature(): { by: string; at: string } {
    return { by: this.by, at: new Date().toISOString() };
  }

  private folder(kind: "quarantine" | "restored"): string {
    return `dlq-${kind}/${this.drain.name}/`;
  }

  private objectOf(kind: "quarantine" | "restored", id: string): string {
    return `${this.folder(kind)}${id}.json`;
  }
}
