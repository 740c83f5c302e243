import type { PubSub } from "@google-cloud/pubsub";
import { SCHEMA } from "./attributes";
import { asError, OutageError, PermanentError, STATUS, statusOf } from "./errors";
import { setBody, setBodyLazily, type ReceivedEvent } from "./event";
import { decoderOf, type Decoder, type TopicSchema } from "./schemas";
import { rpcClient } from "./transport/connection";

/** Checks the body, and returns what the handler gets as `event.body`. What it throws on is dead-lettered. */
export type Parse<Body> = (json: unknown) => Body | Promise<Body>;

const FETCH = { timeoutMs: 10_000, retryAfterMs: 10_000 };

/** Gives each event its `body`: decoded by the topic's schema, and then checked by `parse`. */
export class Bodies {
  private decoder: Decoder | undefined;
  /** By its full name, the decoder for what was written with one revision of the schema. */
  private readonly revisions = new Map<string, Promise<Decoder | Error>>();

  constructor(
    private readonly pubsub: PubSub,
    private readonly settings: { readonly schema: TopicSchema | undefined; readonly parse?: Parse<unknown> },
  ) {}

  async prepare(event: ReceivedEvent): Promise<void> {
    const { schema, parse } = this.settings;
    // A topic's encoding can change, and each message says which it has.
    const isBinary = (event.attributes[SCHEMA.encoding]?.toLowerCase() ?? schema?.encoding) === "binary";
    if (schema) {
      const writer = schema.type === "avro" && isBinary ? await this.writerOf(event, schema) : undefined;
      setBodyLazily(event, () => decoded(event, writer ?? (this.decoder ??= decoderOf(schema)), isBinary));
    }
    if (!parse) return;
    const given = schema && isBinary ? event.body : event.json();
    try {
      setBody(event, await parse(given));
    } catch (cause) {
      if (cause instanceof OutageError) throw cause;
      throw new PermanentError(`The body is not valid: ${reasonOf(cause)}`, { cause });
    }
  }

  /** Binary Avro has no field names, so only the revision that wrote it can read it. */
  private async writerOf({ attributes }: ReceivedEvent, schema: TopicSchema): Promise<Decoder | Error | undefined> {
    const { [SCHEMA.name]: schemaName, [SCHEMA.revision]: revision } = attributes;
    if (!schemaName || !revision) return undefined;
    const name = `${schemaName}@${revision}`;
    const decoder = this.revisions.get(name) ?? this.fetch(name, schema);
    this.revisions.set(name, decoder);
    return decoder;
  }

  private async fetch(name: string, schema: TopicSchema): Promise<Decoder | Error> {
    try {
      const client = await rpcClient(this.pubsub, "SchemaServiceClient");
      const [{ definition }] = await client.getSchema(
        { name, view: "FULL" },
        { timeout: FETCH.timeoutMs, retry: null },
      );
      return decoderOf(schema, definition ?? "");
    } catch (cause) {
      const status = statusOf(cause);
      // The revision was deleted, or this process's own schema cannot read what it wrote.
      if (status === undefined || status === STATUS.notFound) {
        return new PermanentError(`Could not decode with ${name} (${asError(cause).message})`, { cause });
      }
      setTimeout(() => this.revisions.delete(name), FETCH.retryAfterMs).unref();
      const fix = "To decode binary Avro, the consumer needs roles/pubsub.viewer on the schema.";
      return new OutageError(`Could not read ${name} (${asError(cause).message}). ${fix}`, { cause });
    }
  }
}

function decoded(event: ReceivedEvent, decoder: Decoder | Error, isBinary: boolean): unknown {
  if (decoder instanceof Error) throw decoder;
  try {
    return isBinary ? decoder.fromBinary(event.data) : decoder.fromJson(event.data.toString());
  } catch (cause) {
    // The decoder's own message quotes the body, which must not end up in an attribute or a log.
    throw new PermanentError("Could not decode the body: it does not fit the topic's schema", { cause });
  }
}

/** zod's own message is indented JSON, of which little would fit in a dead letter's reason. */
function reasonOf(thrown: unknown): string {
  const error: Error & { issues?: { path?: unknown; message: string }[] } = asError(thrown);
  if (error.name !== "ZodError" || !error.issues) return error.message;
  return error.issues
    .map(({ path, message }) => [...(path as PropertyKey[]).map(String), message].join(": "))
    .join("; ");
}
