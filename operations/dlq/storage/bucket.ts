import { createHash, randomUUID } from "node:crypto";
import { GoogleError, tolerate, type Connection, type RestCall } from "../../google";

/** A fault of one object in the bucket. Other objects may be fine. */
export class RecordError extends Error {}

export interface ListedObject {
  readonly name: string;
  readonly size: string;
  readonly timeCreated: string;
  readonly metadata?: Record<string, string>;
}

export const md5 = (bytes: Buffer): string => createHash("md5").update(bytes).digest("base64");
const WRITER = "roles/storage.objectCreator";
const READER = "roles/storage.objectViewer";

/** A bucket, as far as operators may use it: they create and read objects, and can change or delete none. */
export class Bucket {
  private readonly path: string;

  constructor(
    private readonly connection: Connection,
    readonly name: string,
  ) {
    this.path = `storage/v1/b/${encodeURIComponent(name)}/o`;
  }

  /** True if Storage confirmed these very bytes. False if the object was there, which the caller must then look at. */
  async create(name: string, json: object, custom?: ListedObject["metadata"]): Promise<boolean> {
    const content = Buffer.from(`${JSON.stringify(json, null, 2)}\n`);
    const metadata = { name, contentType: "application/json", md5Hash: md5(content), metadata: custom };
    const boundary = randomUUID();
    const head = `--${boundary}\r\nContent-Type: application/json\r\n\r\n`;
    const before = `${head}${JSON.stringify(metadata)}\r\n${head}`;
    const after = `\r\n--${boundary}--\r\n`;
    try {
      const stored = await this.connection.call<{ md5Hash?: string }>({
        api: "storage",
        path: `upload/${this.path}`,
        query: { uploadType: "multipart", ifGenerationMatch: 0 },
        headers: { "content-type": `multipart/related; boundary=${boundary}` },
        body: Buffer.concat([Buffer.from(before), content, Buffer.from(after)]),
        action: `write to gs://${this.name}`,
        role: WRITER,
      });
      return stored.md5Hash === metadata.md5Hash;
    } catch (error) {
      // A caller who may not overwrite can be told 403 about an object that exists.
      const isForbidden = error instanceof GoogleError && error.status === 403;
      if (isForbidden && (await this.download(name).catch(tolerate(403)))) return false;
      if (error instanceof GoogleError && error.status === 412) return false;
      throw error;
    }
  }

  /** Undefined if there is no such object. */
  async download(name: string): Promise<Buffer | undefined> {
    const path = `${this.path}/${encodeURIComponent(name)}`;
    const call = { path, query: { alt: "media" }, action: `read gs://${this.name}`, role: READER };
    const answer = await this.connection.download({ api: "storage", ...call }).catch(tolerate(404));
    if (!answer) return undefined;
    const expected = /md5=([^,\s]+)/.exec(answer.headers.get("x-goog-hash") ?? "")?.[1];
    if (expected && expected !== md5(answer.bytes))
      throw new RecordError("its record was damaged on the way; try again");
    return answer.bytes;
  }

  /** The objects under a prefix, in order of name. */
  list(prefix: string): AsyncGenerator<ListedObject> {
    return this.connection.items<ListedObject>(this.listing(prefix, 1000), "items");
  }

  /** The first `most` objects under a prefix, and the time on Google's clock. */
  async first(prefix: string, most: number): Promise<{ objects: ListedObject[]; now: number }> {
    const objects: ListedObject[] = [];
    // A page can be short, or empty, although more follow.
    for (let pageToken: string | undefined; ;) {
      const { bytes, headers } = await this.connection.download(this.listing(prefix, most - objects.length, pageToken));
      const page = JSON.parse(bytes.toString()) as { items?: ListedObject[]; nextPageToken?: string };
      objects.push(...(page.items ?? []));
      pageToken = page.nextPageToken;
      if (!pageToken || objects.length >= most)
        return { objects, now: Date.parse(headers.get("date") ?? "") || Date.now() };
    }
  }

  private listing(prefix: string, maxResults: number, pageToken?: string): RestCall {
    const query = { prefix, maxResults, pageToken, fields: "items(name,size,timeCreated,metadata),nextPageToken" };
    return { api: "storage", path: this.path, query, action: `list gs://${this.name}`, role: READER };
  }
}
