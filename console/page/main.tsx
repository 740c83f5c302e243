import { render, type JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import "uplot/dist/uPlot.min.css";
import { linkTo, useAddress, type Address } from "./address";
import { FindScreen } from "./find";
import { IncidentScreen } from "./incident";
import { OverviewScreen } from "./overview";
import { Empty, Loaded } from "./parts";
import { SandboxScreen } from "./sandbox";
import { useQuery, type Session } from "./server";
import "./base.css";
import "./screens.css";

const SERVERS = { sandbox: "Sandbox, not Google Cloud", emulator: "Emulator", google: "Google Cloud" };
const TITLES: Record<string, string | undefined> = { "": "Overview", find: "Find", sandbox: "Sandbox" };

function Screen({ address: { screen, params }, session }: { address: Address; session: Session }): JSX.Element {
  if (screen === "") return <OverviewScreen params={params} session={session} />;
  if (screen === "subscription" && params.name)
    return <IncidentScreen key={params.name} name={params.name} params={params} session={session} />;
  if (screen === "find") return <FindScreen params={params} />;
  if (screen === "sandbox" && session.server === "sandbox") return <SandboxScreen session={session} />;
  return <Empty title="There is no such page">Start from the overview.</Empty>;
}

function Console(): JSX.Element {
  const address = useAddress();
  const query = useQuery("session", {});
  const { data: session } = query;
  const main = useRef<HTMLElement>(null);
  const title = TITLES[address.screen] ?? address.params.name ?? "";
  useLayoutEffect(() => {
    // A new screen is read from its top, as a new page would be.
    if (document.title.includes("·")) main.current?.focus({ preventScroll: true });
    document.title = `${title} · reliable-pubsub`;
    scrollTo(0, 0);
  }, [title]);

  const screens = session?.server === "sandbox" ? ["", "find", "sandbox"] : ["", "find"];
  return (
    <>
      <header>
        <span class="brand">
          <img src="/icon.svg" alt="" /> reliable-pubsub
        </span>
        <nav aria-label="Screens">
          {screens.map((screen) => (
            <a key={screen} href={linkTo(screen)} aria-current={address.screen === screen ? "page" : undefined}>
              {TITLES[screen]}
            </a>
          ))}
        </nav>
        {session && (
          <span class="where">
            <code>{session.project}</code>
            <span class={`badge ${session.server === "google" ? "warning" : ""}`}>{SERVERS[session.server]}</span>
            {session.readOnly && <span class="badge">Read-only</span>}
          </span>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        <Loaded query={query}>{(loaded) => <Screen address={address} session={loaded} />}</Loaded>
      </main>
    </>
  );
}

render(<Console />, document.body);
