import { ApiError, demand, parsing } from "../../errors";
import { stableNumber } from "../../resources";
import { checkRange } from "../limits";
import { type google, type PubsubMessage, toTimestamp } from "../protos";
import { AvroDefinition } from "./avro";
import { ProtobufDefinition } from "./protobuf";

export type Schema = google.pubsub.v1.ISchema;
type StoredSchema = Schema & { revisionId: string };
type Settings = google.pubsub.v1.ISchemaSettings;

/** A schema's definition, parsed. Each method throws an error that says what is wrong. */
export interface Definition {
  checkJson(text: string): void;
  checkBinary(bytes: Buffer): void;
  /** Whether this and another revision, of the same type, can read each other's messages. */
  checkCompatible(other: this): void;
}

export interface Revision {
  readonly schema: StoredSchema;
  readonly definition: Definition;
  /** Rises with each commit. */
  readonly serial: number;
}

const MAX_REVISIONS = 20;
const MAX_DEFINITION_BYTES = 300 * 1024;

export function parseDefinition({ type, definition }: Schema = {}): Definition {
  demand(type === "AVRO" || type === "PROTOCOL_BUFFER", "A schema's type is AVRO or PROTOCOL_BUFFER.");
  const text = definition ?? "";
  checkRange("the definition's size", Buffer.byteLength(text), 1, MAX_DEFINITION_BYTES);
  return parsing("schema definition", () =>
    type === "AVRO" ? new AvroDefinition(text) : new ProtobufDefinition(text),
  );
}

export function checkMessage(definition: Definition, encoding: unknown, data: PubsubMessage["data"]): void {
  const bytes = (data ?? Buffer.alloc(0)) as Buffer;
  parsing("data in message, which failed schema validation", () =>
    encoding === "BINARY" ? definition.checkBinary(bytes) : definition.checkJson(bytes.toString()),
  );
}

/** One schema's history. */
export class Revisions {
  /** Newest first. */
  all: Revision[] = [];
  /** Each revision's serial, by ID. Deleted revisions stay, since one may still bound a topic's range. */
  private readonly serials = new Map<string, number>();

  constructor(readonly name: string) {}

  /** With no ID, the newest. */
  find(id?: string | null): Revision {
    const found = id ? this.all.find(({ schema }) => schema.revisionId === id) : this.all[0];
    if (!found) throw new ApiError("NOT_FOUND", `Resource not found (resource=${this.name}@${id}).`);
    return found;
  }

  commit(given: Schema | undefined, now: number): Schema {
    const definition = parseDefinition(given);
    checkRange("the number of revisions", this.all.length + 1, 1, MAX_REVISIONS);
    for (const { schema, definition: earlier } of this.all) {
      demand(schema.type === given?.type, "A revision cannot change the schema's type.");
      parsing(`revision, incompatible with ${schema.revisionId}`, () => definition.checkCompatible(earlier));
    }
    const serial = this.serials.size;
    const revisionId = stableNumber(`${serial} ${given?.definition}`).slice(-8);
    const schema = { ...given, name: this.name, revisionId, revisionCreateTime: toTimestamp(now) };
    this.serials.set(revisionId, serial);
    this.all.unshift({ schema, definition, serial });
    return schema;
  }

  delete(id: string): Schema {
    const revision = this.find(id);
    demand(this.all.length > 1, "The only revision cannot be deleted: delete the schema instead.");
    this.all = this.all.filter((each) => each !== revision);
    return revision.schema;
  }

  /** The revisions that a topic accepts, newest first. */
  allowedBy({ firstRevisionId, lastRevisionId }: Settings): Revision[] {
    const serialOf = (id: string): number => this.serials.get(id) ?? this.find(id).serial;
    const first = firstRevisionId ? serialOf(firstRevisionId) : 0;
    const last = lastRevisionId ? serialOf(lastRevisionId) : Infinity;
    const allowed = this.all.filter(({ serial }) => serial >= first && serial <= last);
    demand(allowed.length > 0, `${this.name} has no revision from first_revision_id to last_revision_id.`);
    return allowed;
  }

  /** The message with the attributes that name the newest revision that it fits. Refuses one that fits none. */
  admit(message: PubsubMessage, settings: Settings): PubsubMessage {
    const encoding = settings.encoding === "BINARY" ? "BINARY" : "JSON";
    let refusal: unknown;
    for (const { definition, schema } of this.allowedBy(settings)) {
      try {
        checkMessage(definition, encoding, message.data);
      } catch (error) {
        refusal ??= error;
        continue;
      }
      const attributes = {
        ...message.attributes,
        googclient_schemaname: this.name,
        googclient_schemaencoding: encoding,
        googclient_schemarevisionid: schema.revisionId,
      };
      return { ...message, attributes };
    }
    throw refusal;
  }
}
