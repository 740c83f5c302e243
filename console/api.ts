// What the page can ask. Each endpoint checks its input, and calls an operation.
import { applyEdits, format } from "jsonc-parser";
import { z } from "zod";
import { EVENT_ID } from "../client/attributes";
import { publishBatch } from "../client/transport/publish";
import { audit } from "../operations/audit";
import { find, savedEventsOf } from "../operations/find";
import { ourCommand, type Connection } from "../operations/google";
import { overview } from "../operations/overview";
import { LiveProject } from "../operations/project";
import type { Happening } from "../sandbox/activity";
import { UsageError } from "../text/errors";
import { changeSchema } from "./changes";
import type { Incidents } from "./incidents";
import type { ConsoleOptions } from "./options";

export class Forbidden extends Error {}

export interface Endpoint<Input, Output> {
  /** Only its type is used. */
  readonly input?: Input;
  run(given: unknown): Promise<Output>;
}

function endpoint<Schema extends z.ZodType, Output>(
  schema: Schema,
  handle: (input: z.output<Schema>) => Output | Promise<Output>,
): Endpoint<z.input<Schema>, Output> {
  return { run: async (given) => handle(schema.parse(given)) };
}

const PAGE = 20;
const MOST_BEHIND = 20;
const nothing = z.object({});
const named = z.object({ name: z.string().min(1) });
const placed = named.extend({ place: z.enum(["drain", "bucket"]) });
const testEvent = z.object({
  topic: z.string().min(1),
  key: z.string(),
  eventId: z.string().min(1),
  body: z.string(),
  attributes: z.record(z.string(), z.string()),
});

export type Api = ReturnType<typeof createApi>;

// The page takes its types from what this returns, so that is inferred.
// oxlint-disable-next-line typescript/explicit-function-return-type, typescript/explicit-module-boundary-types
export function createApi(options: ConsoleOptions, incidents: Incidents) {
  const { connection, store, readOnly = false, by, waitMs } = options;
  const requireWritable = (): void => {
    if (readOnly) throw new Forbidden("This console was started with --read-only.");
  };
  const isSandbox = (): Promise<boolean> =>
    activityOf(connection).then(
      () => true,
      () => false,
    );

  return {
    session: endpoint(nothing, async () => ({
      project: connection.project,
      server: connection.emulatorHost
        ? (await isSandbox())
          ? ("sandbox" as const)
          : ("emulator" as const)
        : ("google" as const),
      hasStore: store !== undefined,
      readOnly,
    })),
    overview: endpoint(nothing, () => overview(connection, store)),
    audit: endpoint(nothing, async () => (await audit(new LiveProject(connection), { store })).findings),

    incident: endpoint(named, ({ name }) => incidents.of(name).view()),
    read: endpoint(placed, ({ name, place }) => incidents.of(name).read(place)),
    letters: endpoint(
      placed.extend({ cause: z.string().optional(), key: z.string(), page: z.int().min(0) }),
      ({ name, place, cause, key, page }) => {
        const all = incidents
          .of(name)
          .letters(place, cause)
          .filter((letter) => !key || letter.key === key);
        const letters = all.slice(page * PAGE, (page + 1) * PAGE).map((letter) => ({ ...letter, preview: undefined }));
        return { letters, total: all.length, first: page * PAGE + 1, hasMore: (page + 1) * PAGE < all.length };
      },
    ),
    letter: endpoint(placed.extend({ id: z.string() }), async ({ name, place, id }) => {
      const letter = incidents
        .of(name)
        .letters(place)
        .find((each) => each.id === id);
      if (!letter) throw new UsageError(`Message ${id} is not among those that were read.`);
      const behind = store && letter.key ? await savedEventsOf(connection, store, name, letter.key) : undefined;
      return {
        ...letter,
        preview: laidOut(letter.preview),
        behind: behind?.slice(0, MOST_BEHIND),
        waiting: behind?.length,
      };
    }),
    propose: endpoint(named.extend({ change: changeSchema }), ({ name, change }) => {
      requireWritable();
      incidents.of(name).propose(change);
    }),
    confirm: endpoint(named.extend({ id: z.string() }), ({ name, id }) => {
      requireWritable();
      incidents.of(name).confirm(id);
    }),
    dismiss: endpoint(named, ({ name }) => incidents.of(name).dismiss()),

    find: endpoint(
      z.union([z.object({ key: z.string().min(1) }), z.object({ eventId: z.string().min(1) })]),
      async (wanted) => {
        const story = await incidents.alone((signal) => find(connection, wanted, { store, by, waitMs, signal }));
        return {
          ...story,
          events: story.events.map((event) => ({
            ...event,
            command: event.next && ourCommand(connection, event.next),
          })),
        };
      },
    ),

    topics: endpoint(nothing, async () => (await new LiveProject(connection).topics()).map(({ name }) => name)),
    tail: endpoint(nothing, () => activityOf(connection)),
    publish: endpoint(testEvent, async ({ topic, key, eventId, body, attributes }) => {
      requireWritable();
      if (!(await isSandbox())) throw new Forbidden("The console publishes only to the sandbox.");
      const message = {
        data: Buffer.from(body),
        attributes: { ...attributes, [EVENT_ID]: eventId },
        orderingKey: key || undefined,
      };
      return publishBatch(connection.pubsub, topic, [message]);
    }),
  };
}

async function activityOf(connection: Connection): Promise<Happening[]> {
  if (!connection.emulatorHost) throw new Forbidden("Only the sandbox has a live tail.");
  const call = { api: "pubsub", path: "sandbox/v1/activity", action: "read the sandbox's activity", role: "" } as const;
  return connection.list<Happening>(call, "happenings");
}

/** JSON is laid out as text, so that long numbers stay as they are. */
function laidOut(preview: string): string {
  if (!/^[[{]/.test(preview) || preview.includes("\\u{")) return preview.replaceAll("\\u{a}", "\n");
  return applyEdits(preview, format(preview, undefined, { insertSpaces: true, tabSize: 2 }));
}
