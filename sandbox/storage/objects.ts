import { createHash } from "node:crypto";
import { MIMEType } from "node:util";
import { z } from "zod";
import { ApiError, checked, demand, parsing, unimplemented } from "../errors";
import type { Harshness } from "../harsh";
import { type Json, page } from "../resources";
import { Media, parseJson, type RestRequest, type Route, route } from "../server/rest";
import type { Timeline } from "../timeline";
import { BUCKET, type Bucket, type Buckets, type StoredObject } from "./buckets";

const uploadSchema = z.looseObject({
  name: z
    .string()
    .min(1)
    .refine((name) => Buffer.byteLength(name) <= 1024 && !/[\r\n]|^\.\.?$/.test(name), "is not a valid object name"),
  contentType: z.string().default("application/octet-stream"),
});

const CRC32C_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = (byte >>> 1) ^ (byte & 1 ? 0x82f63b78 : 0);
  return byte;
});

function checksums(bytes: Buffer): { md5Hash: string; crc32c: string } {
  const crc = Buffer.alloc(4);
  crc.writeInt32BE(~bytes.reduce((sum, byte) => (CRC32C_TABLE[(sum ^ byte) & 0xff] ?? 0) ^ (sum >>> 8), -1));
  return { md5Hash: createHash("md5").update(bytes).digest("base64"), crc32c: crc.toString("base64") };
}

/** The metadata and content of an upload. */
function readUpload({ query, headers, bytes }: RestRequest): [Json, Buffer] {
  const contentType = headers["content-type"];
  if ((query.uploadType ?? "media") === "media") return [{ contentType }, bytes];
  if (query.uploadType !== "multipart")
    throw unimplemented(`storage.objects.insert with uploadType=${query.uploadType}`);
  const boundary = parsing("Content-Type", () => new MIMEType(contentType ?? "").params.get("boundary"));
  const parts = `\r\n${bytes.toString("latin1")}`.split(`\r\n--${boundary}`).slice(1, -1);
  const [metadata, content, third] = parts.map((part) => {
    const split = part.indexOf("\r\n\r\n");
    const type = /^content-type: *(.*)$/im.exec(part.slice(0, split))?.[1];
    return { type, body: Buffer.from(part.slice(split + 4), "latin1") };
  });
  demand(metadata && content && !third, "A multipart upload has two parts: the metadata, then the content.");
  return [{ contentType: content.type, ...parseJson(metadata.body) }, content.body];
}

const objectIn = ({ params }: RestRequest): string => params.object ?? "";

function demandGeneration({ query: { ifGenerationMatch } }: RestRequest, current: StoredObject | undefined): void {
  if (ifGenerationMatch === undefined || ifGenerationMatch === (current?.metadata.generation ?? "0")) return;
  throw new ApiError("FAILED_PRECONDITION", "The precondition ifGenerationMatch did not hold.", { httpStatus: 412 });
}

/** Cloud Storage's objects: enough to keep an audit trail and read it back. */
export function objectRoutes(buckets: Buckets, time: Timeline, harsh: Harshness): Route[] {
  const OBJECT = `${BUCKET}/o/{object=**}`;
  let lastGeneration = 0;

  function demandReleased({ settings }: Bucket, { metadata, storedAt }: StoredObject): void {
    if (time.model() >= storedAt + Number(settings?.retentionPolicy?.retentionPeriod ?? 0) * 1000) return;
    const message = `Object '${String(metadata.name)}' is subject to the bucket's retention policy and cannot be deleted or overwritten.`;
    throw new ApiError("PERMISSION_DENIED", message);
  }

  function insert(request: RestRequest): Json {
    const bucket = buckets.open(request.name, "objects.create");
    const [fields, bytes] = readUpload(request);
    const given = checked(uploadSchema, { ...fields, name: request.query.name ?? fields.name });
    const sums = checksums(bytes);
    const hashes = String(request.headers["x-goog-hash"]).matchAll(/(\w+)=([^,]*)/g);
    const header = new Map([...hashes].map(([, algorithm, value]) => [algorithm, value]));
    for (const [field, actual] of Object.entries(sums)) {
      const claimed = given[field] ?? header.get(field.replace("Hash", "")) ?? actual;
      demand(claimed === actual, `The provided ${field} does not match the calculated ${actual}.`);
    }
    const current = bucket.objects.get(given.name);
    demandGeneration(request, current);
    if (current) demandReleased(buckets.open(request.name, "objects.delete"), current);
    lastGeneration = Math.max(lastGeneration + 1, Math.floor(time.wall() * 1000));
    const metadata = {
      ...given,
      ...sums,
      kind: "storage#object",
      bucket: request.name,
      generation: String(lastGeneration),
      metageneration: "1",
      size: String(bytes.length),
      timeCreated: time.timestamp(),
    };
    bucket.objects.set(given.name, { metadata, bytes, storedAt: time.model() });
    return metadata;
  }

  return [
    route("storage.objects.insert", `POST /upload${BUCKET}/o`, insert),
    route("storage.objects.list", `GET ${BUCKET}/o`, ({ name, query }) => {
      if (query.delimiter || query.matchGlob) throw unimplemented("delimiter and matchGlob in storage.objects.list");
      const found = [...buckets.open(name, "objects.list").objects].filter(([key]) =>
        key.startsWith(query.prefix ?? ""),
      );
      const items = found.map(([key, { metadata }]) => [key, metadata] as const);
      return page("items", items, { ...query, pageSize: query.maxResults }, harsh.pageLimit());
    }),
    route("storage.objects.get", `GET (?:/download)?${OBJECT}`, (request) => {
      const object = buckets.open(request.name, "objects.get").objects.find(objectIn(request));
      demandGeneration(request, object);
      if (request.query.alt !== "media") return object.metadata;
      const { contentType, generation, crc32c, md5Hash } = object.metadata;
      return new Media(object.bytes, {
        "content-type": contentType,
        "x-goog-generation": generation,
        "x-goog-hash": `crc32c=${crc32c},md5=${md5Hash}`,
        "x-goog-stored-content-encoding": "identity",
      });
    }),
    route("storage.objects.delete", `DELETE ${OBJECT}`, (request) => {
      const bucket = buckets.open(request.name, "objects.delete");
      const object = bucket.objects.find(objectIn(request));
      demandGeneration(request, object);
      demandReleased(bucket, object);
      bucket.objects.delete(objectIn(request));
    }),
  ];
}
