// Only the sandbox has these: a test event, and a live tail.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Happening } from "../../sandbox/activity";
import { messageOf } from "../../text/errors";
import { Empty, Loaded, Notice, Panel, submitted, Table, Text, type Tone } from "./parts";
import { call, useQuery, type Session } from "./server";

const TONES: Record<Happening["kind"], Tone> = {
  published: "",
  delivered: "",
  acked: "good",
  failed: "warning",
  "dead-lettered": "danger",
};
const TAIL_MS = 700;
const SHOWN = 40;

export function SandboxScreen({ session }: { session: Session }): JSX.Element {
  return (
    <>
      <h1>Sandbox</h1>
      <div class={session.readOnly ? undefined : "pair narrow-first"}>
        {!session.readOnly && <Publish />}
        <Tail />
      </div>
    </>
  );
}

function attributesIn(lines: string): Record<string, string> {
  const pairs = lines
    .split("\n")
    .filter((line) => line.trim())
    .map((line): [string, string] => {
      const [, name, value = ""] = /^([^=]+)=(.*)$/.exec(line.trim()) ?? [];
      if (!name) throw new Error(`Write each attribute as NAME=VALUE, and not as ${line}`);
      return [name.trim(), value.trim()];
    });
  return Object.fromEntries(pairs);
}

function Publish(): JSX.Element {
  const topics = useQuery("topics", {});
  const [said, setSaid] = useState<{ tone: Tone; text: string }>();
  const publish = async ({
    topic = "",
    key = "",
    eventId,
    body = "",
    attributes = "",
  }: Record<string, string | undefined>): Promise<void> => {
    try {
      const id = eventId || `test-${Date.now()}`;
      await call("publish", { topic, key, eventId: id, body, attributes: attributesIn(attributes) });
      setSaid({ tone: "good", text: `Published ${id} to ${topic}.` });
    } catch (error) {
      setSaid({ tone: "danger", text: messageOf(error) });
    }
  };
  return (
    <Panel title="Publish a test event">
      <Loaded query={topics}>
        {(names) => (
          <form onSubmit={submitted(publish)}>
            <label class="field">
              Topic
              <select name="topic">
                {names.map((name) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
            </label>
            <label class="field">
              Ordering key <input name="key" placeholder="None" />
            </label>
            <label class="field">
              Event ID <input name="eventId" placeholder="A new one" />
            </label>
            <label class="field">
              Body <textarea name="body" rows={5} defaultValue="{}" spellcheck={false} />
            </label>
            <label class="field">
              Attributes{" "}
              <textarea name="attributes" rows={2} placeholder="NAME=VALUE, one on each line" spellcheck={false} />
            </label>
            <Notice tone={said?.tone}>{said?.text}</Notice>
            <button class="primary">Publish</button>
          </form>
        )}
      </Loaded>
    </Panel>
  );
}

function Tail(): JSX.Element {
  const [isPaused, setPaused] = useState(false);
  const [search, setSearch] = useState("");
  const query = useQuery("tail", {}, isPaused ? undefined : TAIL_MS);
  const controls = (
    <div class="toolbar">
      <input
        type="search"
        aria-label="Filter the tail"
        placeholder="Filter"
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
      />
      <button type="button" onClick={() => setPaused(!isPaused)}>
        {isPaused ? "Resume" : "Pause"}
      </button>
    </div>
  );
  const matches = ({ kind, on, eventId, key = "" }: Happening): boolean =>
    `${kind} ${on} ${eventId} ${key}`.includes(search);
  return (
    <Panel title="Live tail" aside={controls}>
      <Loaded query={query}>
        {(happenings) =>
          happenings.some(matches) ? (
            <Table
              rows={happenings.filter(matches).slice(-SHOWN).toReversed()}
              keyOf={({ number }) => number}
              columns={{
                Time: ({ at }) => <time>{new Date(at).toISOString().slice(11, 23)}</time>,
                What: ({ kind }) => <span class={`badge ${TONES[kind]}`}>{kind}</span>,
                On: ({ on }) => on,
                Event: ({ eventId, reason }) => (
                  <>
                    <Text>{eventId}</Text>
                    {reason && (
                      <small>
                        <Text>{reason}</Text>
                      </small>
                    )}
                  </>
                ),
              }}
            />
          ) : (
            <Empty title="Nothing yet">Publishes, deliveries, failures and acks appear here as they happen.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
