import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { shortName } from "../../model/paths";
import type { History, OverviewRow } from "../../operations/overview";
import { count, roughly } from "../../text/sentences";
import { linkTo, linkWith, type Params } from "./address";
import { Sparkline } from "./charts";
import { Ago, Command, Empty, Loaded, Notice, number, Panel, STANDINGS, Table, Text, type Tone } from "./parts";
import { useQuery, type Output, type Query, type Sent, type Session } from "./server";
import { Topology } from "./topology";

type Row = Sent<OverviewRow>;
type Overview = Output<"overview">;

const IN_PICTURE = 10;
const IN_LIST = 50;
const AUDIT_MS = 300_000;

/** Monitoring has a new point each minute, and the sandbox at once. */
export const useOverview = ({ server }: Session): Query<Overview> =>
  useQuery("overview", {}, server === "google" ? 30_000 : 3000);

export const ageOf = (seconds: number | undefined): string => (seconds === undefined ? "–" : roughly(seconds));

export function Freshness({ overview: { sampledAt } }: { overview: Overview }): JSX.Element {
  return (
    <p class="quiet">
      {sampledAt ? (
        <>
          Figures from <Ago at={sampledAt} />
        </>
      ) : (
        "Monitoring has no figures"
      )}
    </p>
  );
}

export function OverviewScreen({
  params: { search = "" },
  session,
}: {
  params: Params;
  session: Session;
}): JSX.Element {
  const query = useOverview(session);
  const matches = ({ name, topic, drain }: Row): boolean =>
    `${name} ${topic} ${drain?.name ?? ""}`.toLowerCase().includes(search.trim().toLowerCase());
  return (
    <>
      <div class="heading">
        <h1>Overview</h1>
        {query.data && <Freshness overview={query.data} />}
        <input
          type="search"
          aria-label="Search subscriptions, topics and drains"
          placeholder="Search subscriptions"
          defaultValue={search}
          onInput={({ currentTarget }) => location.replace(linkWith({ search: currentTarget.value }))}
        />
      </div>
      <Loaded query={query}>
        {(overview) => (
          <>
            <Totals overview={overview} hasStore={session.hasStore} />
            <Subscriptions rows={overview.rows.filter(matches)} overview={overview} session={session} />
          </>
        )}
      </Loaded>
      <Audit search={search} />
    </>
  );
}

function Totals({ overview: { rows, unread }, hasStore }: { overview: Overview; hasStore: boolean }): JSX.Element {
  const sum = (values: Iterable<number | undefined>): number =>
    [...values].reduce<number>((total, value = 0) => total + value, 0);
  const alerts = new Set(rows.flatMap((row) => row.alerts.map(({ title, openedAt }) => `${title} ${openedAt}`)));
  const drains = new Map(rows.map(({ drain }) => [drain?.name, drain?.depth]));
  const totals: [title: string, value: number, tone: Tone, missing?: string][] = [
    ["Open alerts", alerts.size, "danger", unread.alerts],
    ["Dead letters", sum(drains.values()), "warning", unread.metrics],
    [
      "Blocked keys",
      sum(rows.map(({ stored }) => stored?.blockedKeys)),
      "warning",
      hasStore ? unread.store : "Start the console with --store to count these.",
    ],
    ["Unacked messages", sum(rows.map(({ backlog }) => backlog.depth)), "", unread.metrics],
  ];
  return (
    <dl class="totals">
      {totals.map(([title, value, tone, missing]) => (
        <div key={title} class="panel">
          <dt>{title}</dt>
          {missing ? <dd class="missing">{missing}</dd> : <dd class={value > 0 ? tone : ""}>{number(value)}</dd>}
        </div>
      ))}
    </dl>
  );
}

function Trend({ value, history = [], tone }: { value: string; history?: History; tone?: Tone }): JSX.Element {
  return (
    <span class="trend">
      <Sparkline history={history} tone={tone} />
      {value}
    </span>
  );
}

function Subscriptions({
  rows,
  overview,
  session,
}: {
  rows: Row[];
  overview: Overview;
  session: Session;
}): JSX.Element {
  const [shown, setShown] = useState(IN_LIST);
  if (overview.rows.length === 0)
    return <Empty title={`${session.project} has no subscription`}>Deploy the stack, and they appear here.</Empty>;
  if (rows.length === 0) return <Empty title="Nothing matches that search" />;
  const some = rows.length > IN_PICTURE && (
    <p class="quiet">
      The worst {IN_PICTURE} of {number(rows.length)}. Search to see others.
    </p>
  );
  return (
    <>
      <Panel title="Topology" aside={some}>
        <Topology rows={rows.slice(0, IN_PICTURE)} />
      </Panel>
      <Panel title="Subscriptions" aside={<p class="quiet">The worst first, with their last hour</p>}>
        <Table
          rows={rows.slice(0, shown)}
          keyOf={({ name }) => name}
          columns={{
            Subscription: ({ name, alerts }) => (
              <>
                <a href={linkTo("subscription", { name })}>{name}</a>
                {alerts.map(({ title }) => (
                  <small key={title} class="danger">
                    <Text>{title}</Text>
                  </small>
                ))}
              </>
            ),
            State: ({ standing }) => (
              <span class={`badge ${STANDINGS[standing].tone}`}>{STANDINGS[standing].label}</span>
            ),
            Unacked: ({ backlog }) => <Trend value={number(backlog.depth)} history={backlog.depths} />,
            Oldest: ({ backlog }) => <Trend value={ageOf(backlog.oldestAgeSeconds)} history={backlog.ages} />,
            "Dead letters": ({ drain }) => (
              <Trend
                value={drain ? number(drain.depth) : "no drain"}
                history={drain?.depths}
                tone={drain?.depth ? "danger" : ""}
              />
            ),
            "Blocked keys": ({ stored }) =>
              number(session.hasStore && !overview.unread.store ? (stored?.blockedKeys ?? 0) : undefined),
          }}
        />
        {rows.length > shown && (
          <button type="button" class="more" onClick={() => setShown(Infinity)}>
            Show all {number(rows.length)}
          </button>
        )}
      </Panel>
    </>
  );
}

function Audit({ search }: { search: string }): JSX.Element {
  const query = useQuery("audit", {}, AUDIT_MS);
  const [shown, setShown] = useState(IN_PICTURE);
  const tones = { error: "danger", warning: "warning", unknown: "" };
  const findings =
    query.data?.filter(({ resource }) => resource.toLowerCase().includes(search.trim().toLowerCase())) ?? [];
  return (
    <Panel title="Audit" aside={query.data && <p class="quiet">{count(findings.length, "finding")}</p>}>
      <Loaded query={query} doing="Checking grants, drains and alerts">
        {() =>
          findings.length === 0 ? (
            <Notice tone="good">No latent fault was found.</Notice>
          ) : (
            <ul class="findings">
              {findings.slice(0, shown).map(({ code, severity, resource, message, fix, command }) => (
                <li key={`${code} ${resource} ${message}`}>
                  <span class={`badge ${tones[severity]}`}>
                    {severity === "unknown" ? `${code}: cannot tell` : code}
                  </span>{" "}
                  <strong>{shortName(resource)}</strong>
                  <p>
                    <Text>{`${message} ${fix}`}</Text>
                  </p>
                  {command && <Command>{command}</Command>}
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {findings.length > shown && (
        <button type="button" class="more" onClick={() => setShown(Infinity)}>
          Show all {number(findings.length)}
        </button>
      )}
    </Panel>
  );
}
