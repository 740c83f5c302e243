// One subscription: its figures, and its dead letters by cause.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { OverviewRow } from "../../operations/overview";
import { messageOf } from "../../text/errors";
import { count } from "../../text/sentences";
import type { CauseView, Place, ReadingView } from "../incidents";
import { linkTo, linkWith, type Params } from "./address";
import { Actions, ChangeDialog, type Draft } from "./change";
import { Chart } from "./charts";
import { Letters } from "./letters";
import { ageOf, Freshness, useOverview } from "./overview";
import { Ago, Empty, Loaded, Notice, number, Panel, Progress, STANDINGS, Text } from "./parts";
import { call, useQuery, type Sent, type Session } from "./server";

const POLL_MS = 400;
const PLACES = { drain: "On the drain", bucket: "In quarantine" };

export function IncidentScreen({
  name,
  params,
  session,
}: {
  name: string;
  params: Params;
  session: Session;
}): JSX.Element {
  const overview = useOverview(session);
  const row = overview.data?.rows.find((each) => each.name === name);
  return (
    <>
      <a class="back" href={linkTo("")}>
        ← All subscriptions
      </a>
      <div class="heading">
        <h1>
          <Text>{name}</Text>
        </h1>
        {row && <span class={`badge ${STANDINGS[row.standing].tone}`}>{STANDINGS[row.standing].label}</span>}
        {overview.data && <Freshness overview={overview.data} />}
      </div>
      <Loaded query={overview}>
        {({ unread }) =>
          row ? (
            <Figures row={row} unread={unread.metrics} />
          ) : (
            <Notice tone="danger">{`${session.project} has no such subscription.`}</Notice>
          )
        }
      </Loaded>
      {row && !row.drain && (
        <Empty title="It has no drain">No dead letter of it is kept. The overview's audit says how to add one.</Empty>
      )}
      {(row?.drain ?? overview.error) && <DeadLetters name={name} params={params} session={session} />}
    </>
  );
}

function Figures({
  row: { alerts, backlog, drain, stored },
  unread,
}: {
  row: Sent<OverviewRow>;
  unread?: string;
}): JSX.Element {
  return (
    <>
      {alerts.map(({ title, openedAt }) => (
        <p key={title} class="notice danger">
          <Text>{title}</Text>, opened <Ago at={openedAt} />
        </p>
      ))}
      {stored?.isRewinding && (
        <Notice>A rewind has paused its consumers. If that command has died, run it again.</Notice>
      )}
      {stored?.oldest && (
        <p class="notice warning">
          {count(stored.blockedKeys, "key is", "keys are")} blocked, with {count(stored.savedEvents, "event")} waiting.
          The longest is{" "}
          <a href={linkTo("find", stored.oldest.key ? { key: stored.oldest.key } : { eventId: stored.oldest.eventId })}>
            <Text>{stored.oldest.key || stored.oldest.eventId}</Text>
          </a>
          .
        </p>
      )}
      <Notice>{unread}</Notice>
      {!unread && (
        <div class="charts">
          {drain && <Chart title="Dead letters" now={number(drain.depth)} history={drain.depths} unit="messages" />}
          <Chart title="Unacked" now={number(backlog.depth)} history={backlog.depths} unit="messages" />
          <Chart title="Oldest unacked" now={ageOf(backlog.oldestAgeSeconds)} history={backlog.ages} unit="seconds" />
        </div>
      )}
    </>
  );
}

function DeadLetters({ name, params, session }: { name: string; params: Params; session: Session }): JSX.Element {
  const place: Place = params.place === "bucket" ? "bucket" : "drain";
  const incident = useQuery("incident", { name }, POLL_MS);
  const [draft, setDraft] = useState<Draft>();
  const [error, setError] = useState<string>();
  const reading = incident.data?.[place];
  const read = (): void =>
    void call("read", { name, place }).then(incident.refresh, (failure: unknown) => setError(messageOf(failure)));
  const onDraft = session.readOnly ? undefined : setDraft;

  const tabs = (
    <nav class="tabs" aria-label="Where the dead letters are">
      {Object.entries(PLACES).map(([each, label]) => (
        <a
          key={each}
          href={linkTo("subscription", { name, place: each })}
          aria-current={each === place ? "page" : undefined}
        >
          {label}
        </a>
      ))}
    </nav>
  );
  return (
    <>
      <Panel title="Dead letters" aside={tabs}>
        <Notice tone="danger">{error ?? reading?.error}</Notice>
        <Loaded query={incident}>
          {() =>
            reading && !reading.error ? (
              <Causes reading={reading} place={place} chosen={params.cause} read={read} onDraft={onDraft} />
            ) : (
              <Empty
                title={
                  place === "drain" ? "The drain is read only when you ask" : "The bucket is read only when you ask"
                }
              >
                {place === "drain" && "Reading holds its messages for a moment, and hands them all back."}
                <button type="button" class="primary" onClick={read}>
                  Read the dead letters
                </button>
              </Empty>
            )
          }
        </Loaded>
      </Panel>
      {reading?.result && reading.causes.length > 0 && (
        <Letters key={`${place} ${reading.endedAt}`} name={name} place={place} params={params} onDraft={onDraft} />
      )}
      {(draft ?? incident.data?.change) && (
        <ChangeDialog
          name={name}
          project={session.project}
          draft={draft}
          change={incident.data?.change}
          onClose={(hasRun) => {
            setDraft(undefined);
            if (hasRun) location.replace(linkTo("subscription", { name, place }));
            (hasRun ? read : incident.refresh)();
          }}
        />
      )}
    </>
  );
}

interface CausesProps {
  readonly reading: Sent<ReadingView>;
  readonly place: Place;
  readonly chosen?: string;
  readonly read: () => void;
  readonly onDraft?: (draft: Draft) => void;
}

function Causes({
  reading: { causes, result, progress, endedAt },
  place,
  chosen,
  read,
  onDraft,
}: CausesProps): JSX.Element {
  const total = causes.reduce((sum, cause) => sum + cause.count, 0);
  const act = result && onDraft;
  return (
    <>
      {result && endedAt ? (
        <div class="toolbar">
          <p class="quiet">
            {count(total, "message")} with {count(causes.length, "cause")}, read <Ago at={endedAt} />
          </p>
          <button type="button" onClick={read}>
            Read again
          </button>
          {causes.length > 1 && <Actions place={place} select="all" what="all" only="send" onDraft={act} />}
        </div>
      ) : (
        <Progress progress={progress} />
      )}
      {result?.notes.map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
      {result?.isWhole && total === 0 && (
        <Empty title={place === "drain" ? "The drain is empty" : "Nothing waits in quarantine"} />
      )}
      <ul class="causes">
        {causes.map((cause) => (
          <Cause
            key={cause.cause}
            view={cause}
            place={place}
            isChosen={chosen !== undefined && chosen === cause.cause}
            onDraft={act}
          />
        ))}
      </ul>
    </>
  );
}

function Cause({
  view,
  place,
  isChosen,
  onDraft,
}: { view: Sent<CauseView>; isChosen: boolean } & Pick<CausesProps, "place" | "onDraft">): JSX.Element {
  const { cause, kind, pattern, blocking, advice } = view;
  return (
    <li class={isChosen ? "current" : undefined}>
      <strong class="amount">{number(view.count)}</strong>
      <div>
        <a href={linkWith({ cause: isChosen ? undefined : cause, page: undefined, id: undefined })}>
          <Text>{pattern}</Text>
        </a>
        <small>
          {kind} · <code>{cause}</code>
          {blocking > 0 && ` · blocks ${count(blocking, "key")}`}
        </small>
        <small>
          Usually next: <code>{advice.command}</code>
          {advice.when}
        </small>
      </div>
      {cause && (
        <Actions place={place} select={{ causes: [cause] }} of={cause} advised={advice.command} onDraft={onDraft} />
      )}
    </li>
  );
}
