// The messages that were read, and one of them in full.
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count } from "../../text/sentences";
import type { Place } from "../incidents";
import { linkTo, linkWith, type Params } from "./address";
import { Actions, type Draft } from "./change";
import { Empty, Loaded, number, Panel, submitted, Table, Text, Time } from "./parts";
import { useQuery } from "./server";

interface Props {
  readonly name: string;
  readonly place: Place;
  readonly params: Params;
  readonly onDraft?: (draft: Draft) => void;
}

export function Letters(props: Props): JSX.Element {
  const { name, place, params, onDraft } = props;
  const { cause, key = "", id } = params;
  const page = Number(params.page) || 0;
  const query = useQuery("letters", { name, place, cause, key, page });
  const [ids, setIds] = useState<string[]>([]);
  const toggle = (one: string): void => setIds(ids.includes(one) ? ids.filter((each) => each !== one) : [...ids, one]);
  const search = (
    <form onSubmit={submitted((fields) => location.assign(linkWith({ key: fields.key, page: undefined })))}>
      <input
        type="search"
        name="key"
        defaultValue={key}
        aria-label="Show only this ordering key"
        placeholder="Only this key"
      />
    </form>
  );
  return (
    <div class={id ? "pair" : undefined}>
      <Panel title={cause ? `Messages of ${cause}` : "Messages"} aside={search}>
        <Loaded query={query}>
          {({ letters, total, first, hasMore }) =>
            total === 0 ? (
              <Empty title="No message matches" />
            ) : (
              <>
                <Table
                  rows={letters}
                  keyOf={(letter) => letter.id}
                  isCurrent={(letter) => letter.id === id}
                  columns={{
                    Event: (letter) => (
                      <span class="choice">
                        {onDraft && (
                          <input
                            type="checkbox"
                            aria-label={`Select message ${letter.id}`}
                            checked={ids.includes(letter.id)}
                            onChange={() => toggle(letter.id)}
                          />
                        )}
                        <a href={linkWith({ id: letter.id })}>
                          <Text>{letter.attributes.eventId ?? letter.id}</Text>
                        </a>
                      </span>
                    ),
                    Key: (letter) => <Text>{letter.key ?? "–"}</Text>,
                    ...(!id && { Reason: (letter: { reason: string }) => <Text>{letter.reason.slice(0, 80)}</Text> }),
                    Published: (letter) => <Time at={letter.publishedAt} />,
                  }}
                />
                <div class="toolbar foot">
                  <p class="quiet">
                    {number(first)} to {number(first + letters.length - 1)} of {number(total)}
                    {page > 0 && <a href={linkWith({ page: String(page - 1) })}>Earlier</a>}
                    {hasMore && <a href={linkWith({ page: String(page + 1) })}>Later</a>}
                  </p>
                  {ids.length > 0 && (
                    <Actions place={place} select={{ ids }} what={`${ids.length} selected`} onDraft={onDraft} />
                  )}
                </div>
              </>
            )
          }
        </Loaded>
      </Panel>
      {id && <Letter {...props} id={id} />}
    </div>
  );
}

function Letter({ name, place, id, onDraft }: Props & { id: string }): JSX.Element {
  const query = useQuery("letter", { name, place, id });
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current?.focus(), [id, query.data === undefined]);
  return (
    <div ref={box} tabIndex={-1}>
      <Panel title={`Message ${id}`} aside={<a href={linkWith({ id: undefined })}>Close</a>}>
        <Loaded query={query}>
          {({ key, reason, deliveries, deadLetteredAt, bytes, attributes, preview, quarantined, behind, waiting }) => (
            <div class="letter">
              <p class="notice danger">
                <Text>{reason}</Text>
              </p>
              <Facts
                facts={{
                  Key: key && (
                    <a href={linkTo("find", { key })}>
                      <Text>{key}</Text>
                    </a>
                  ),
                  Attempts: deliveries && number(deliveries),
                  "Dead-lettered": <Time at={deadLetteredAt} />,
                  Quarantined: quarantined && <Text>{`${quarantined.reason} (${quarantined.by})`}</Text>,
                }}
              />
              <h3>
                Body{" "}
                <small>
                  {count(bytes, "byte")}
                  {/\.\.\.\s*$/.test(preview) && ", of which this is the start"}
                </small>
              </h3>
              <pre tabIndex={0}>{preview}</pre>
              <h3>Attributes</h3>
              <Facts
                facts={Object.fromEntries(
                  Object.entries(attributes).map(([attribute, value]) => [
                    attribute,
                    <Text key={attribute}>{value}</Text>,
                  ]),
                )}
              />
              {key && (
                <>
                  <h3>
                    Waiting behind it{" "}
                    <small>
                      {waiting === undefined ? "Start the console with --store to see these." : count(waiting, "event")}
                    </small>
                  </h3>
                  <ol>
                    {behind?.map(({ eventId }) => (
                      <li key={eventId}>
                        <Text>{eventId}</Text>
                      </li>
                    ))}
                  </ol>
                </>
              )}
              <Actions
                place={place}
                select={key ? { keys: [key] } : { ids: [id] }}
                what={key ? "key" : "message"}
                onDraft={onDraft}
              />
            </div>
          )}
        </Loaded>
      </Panel>
    </div>
  );
}

function Facts({ facts }: { facts: Record<string, JSX.Element | string | 0 | undefined> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>
              <Text>{name}</Text>
            </dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
