// The pieces that every screen uses.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import type { Standing } from "../../operations/overview";
import { printable } from "../../text/printable";
import { roughly } from "../../text/sentences";
import type { TaskView } from "../task";
import type { Query } from "./server";

export type Tone = "danger" | "warning" | "good" | "";

export const STANDINGS: Record<Standing, { label: string; tone: Tone }> = {
  alert: { label: "Alert", tone: "danger" },
  stuck: { label: "Stuck", tone: "warning" },
  behind: { label: "Behind", tone: "warning" },
  unknown: { label: "No data", tone: "" },
  ok: { label: "OK", tone: "good" },
};

export const number = (value: number | undefined): string => value?.toLocaleString("en-US") ?? "–";

export function Panel({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  const id = useId();
  return (
    <section class="panel" aria-labelledby={id}>
      <div class="heading">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export function Notice({
  tone = "warning",
  children,
}: {
  tone?: Tone;
  children: string | undefined;
}): JSX.Element | null {
  if (!children) return null;
  return (
    <p class={`notice ${tone}`} role={tone === "danger" ? "alert" : "status"}>
      {printable(children.replaceAll("\n", " "))}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

/** Shows a query's error, its loading or its data. */
export function Loaded<Data>(props: {
  query: Query<Data>;
  doing?: string;
  children: (data: Data) => ComponentChildren;
}): JSX.Element {
  const { query, doing = "Loading", children } = props;
  return (
    <>
      <Notice tone="danger">{query.error}</Notice>
      {query.data === undefined
        ? !query.error && <Progress progress={{ done: 0, total: 0, activity: doing }} />
        : children(query.data)}
    </>
  );
}

export function Progress({ progress: { done, total, activity } }: Pick<TaskView<unknown>, "progress">): JSX.Element {
  const isCounted = total > 1;
  return (
    <label class="progress">
      {isCounted ? <progress value={done} max={total} /> : <progress />}
      {isCounted ? `${number(done)} of ${number(total)} ${activity}` : `${activity}…`}
    </label>
  );
}

/** A message's or a project's text, with what cannot be seen spelled out. */
export function Text({ children = "" }: { children: string | undefined }): JSX.Element {
  return <bdi>{printable(children)}</bdi>;
}

export function Time({ at }: { at: string | number }): JSX.Element {
  const iso = new Date(at).toISOString();
  return <time dateTime={iso}>{`${iso.slice(0, 10)} ${iso.slice(11, 19)}Z`}</time>;
}

/** It keeps counting between refreshes. */
export function Ago({ at }: { at: string }): JSX.Element {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <time dateTime={at}>{roughly(Math.max(1, (now - Date.parse(at)) / 1000))} ago</time>;
}

export function Command({ children }: { children: string }): JSX.Element {
  const [copied, setCopied] = useState<string>();
  return (
    <div class="command">
      <code>{children}</code>
      <button
        type="button"
        onClick={() => void navigator.clipboard.writeText(children).then(() => setCopied(children))}
      >
        {copied === children ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** Each cell gets its column's name as `data-label`, which a narrow screen shows in place of the head. */
export function Table<Row>(props: {
  rows: readonly Row[];
  keyOf: (row: Row) => string | number;
  columns: Record<string, (row: Row) => ComponentChildren>;
  isCurrent?: (row: Row) => boolean;
}): JSX.Element {
  const { rows, keyOf, columns, isCurrent } = props;
  return (
    <table>
      <thead>
        <tr>
          {Object.keys(columns).map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)} class={isCurrent?.(row) ? "current" : undefined}>
            {Object.entries(columns).map(([name, cell]) => (
              <td key={name} data-label={name}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A submit handler that gets the form's fields as text. */
export function submitted(handle: (fields: Record<string, string | undefined>) => unknown): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Record<string, string>);
  };
}
