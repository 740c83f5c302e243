import type { JSX } from "preact";
import { groupBy } from "../../model/group-by";
import type { EventState } from "../../operations/find/sighting";
import { linkTo, type Params } from "./address";
import { Command, Empty, Loaded, Notice, Panel, submitted, Text, Time, type Tone } from "./parts";
import { useQuery, type Input } from "./server";

const TONES: Partial<Record<EventState, Tone>> = {
  handled: "good",
  "dead-letter": "danger",
  quarantined: "danger",
  waiting: "warning",
  delayed: "warning",
};
const NEWEST_SHOWN = 200;

export function FindScreen({ params: { key, eventId } }: { params: Params }): JSX.Element {
  const wanted = key ? { key } : eventId ? { eventId } : undefined;
  return (
    <>
      <h1>Find</h1>
      <form
        class="toolbar find"
        key={key ?? eventId}
        onSubmit={submitted(({ by = "key", text }) => location.assign(linkTo("find", { [by]: text })))}
      >
        <select name="by" aria-label="Look for">
          <option value="key">Ordering key</option>
          <option value="eventId" selected={Boolean(eventId)}>
            Event ID
          </option>
        </select>
        <input
          type="search"
          name="text"
          required
          defaultValue={key ?? eventId}
          aria-label="The key or the event ID"
          placeholder="order-7"
        />
        <button class="primary">Find</button>
      </form>
      {wanted ? (
        <Story wanted={wanted} />
      ) : (
        <Empty title="What happened to a payment?">
          Give its key or an event's ID. This looks in the outbox, the store, the drains and the quarantine.
        </Empty>
      )}
    </>
  );
}

function Story({ wanted }: { wanted: Input<"find"> }): JSX.Element {
  const query = useQuery("find", wanted);
  return (
    <Loaded query={query} doing="Reading the store, the drains and the quarantine">
      {({ events, unread, notes }) => (
        <>
          {[...unread, ...notes].map((note) => (
            <Notice key={note}>{note}</Notice>
          ))}
          {events.length === 0 && (
            <Empty title="It was not found">
              An event that is not yet delivered, or that a consumer is still retrying, cannot be seen.
            </Empty>
          )}
          {[...groupBy(events, ({ on }) => on)].map(([on, all]) => (
            <Panel
              key={on}
              title={on}
              aside={all.length > NEWEST_SHOWN && <p class="quiet">Of each state, the last {NEWEST_SHOWN}</p>}
            >
              <ol class="timeline">
                {lastOfEachState(all).map(({ eventId, key, state, at, id, detail, blocksKey, command }) => (
                  <li key={`${eventId} ${state}`} class={TONES[state]}>
                    <div class="toolbar">
                      <strong>
                        <Text>{eventId}</Text>
                      </strong>
                      <span class={`badge ${TONES[state] ?? ""}`}>
                        {blocksKey ? `${state}, blocks the key` : state}
                      </span>
                      <span class="quiet">
                        <Time at={at} />
                      </span>
                    </div>
                    {detail && (
                      <p>
                        <Text>{detail}</Text>{" "}
                        {command && (
                          <a
                            href={linkTo("subscription", {
                              name: on,
                              place: state === "dead-letter" ? "drain" : "bucket",
                              key,
                              id,
                            })}
                          >
                            Deal with it
                          </a>
                        )}
                      </p>
                    )}
                    {command && <Command>{command}</Command>}
                  </li>
                ))}
              </ol>
            </Panel>
          ))}
        </>
      )}
    </Loaded>
  );
}

function lastOfEachState<Event extends { readonly state: EventState }>(events: readonly Event[]): Event[] {
  const shown = new Set([...groupBy(events, ({ state }) => state).values()].flatMap((all) => all.slice(-NEWEST_SHOWN)));
  return events.filter((event) => shown.has(event));
}
