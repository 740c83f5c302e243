// A change, from its button through its dry run to its result.
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../text/errors";
import { printable } from "../../text/printable";
import { count } from "../../text/sentences";
import type { Change, ChangeReport } from "../changes";
import type { ChangeView, Place } from "../incidents";
import type { TaskView } from "../task";
import { Command, Notice, number, Progress, submitted, Text } from "./parts";
import { call, type Sent } from "./server";

export type Draft = Pick<Change, "command" | "select">;

const COMMANDS = {
  replay: {
    verb: "Replay",
    done: "replayed",
    meaning: "Sends them back to this subscription alone, each key in its order.",
  },
  quarantine: {
    verb: "Quarantine",
    done: "quarantined",
    meaning: "Moves them to the bucket, from where they can be restored.",
  },
  restore: {
    verb: "Restore",
    done: "restored",
    meaning: "Sends them from the bucket back to this subscription. Their records stay.",
  },
  discard: {
    verb: "Discard",
    done: "discarded",
    meaning: "Ends them for good. No copy is kept, and their keys go on without them.",
  },
};
const OFFERED: Record<Place, readonly Change["command"][]> = {
  drain: ["replay", "quarantine", "discard"],
  bucket: ["restore"],
};

interface ActionsProps {
  readonly place: Place;
  readonly select: Change["select"];
  /** Follows each verb: `what` on the button, and `of` only for a screen reader. */
  readonly what?: string;
  readonly of?: string;
  readonly advised?: string;
  readonly only?: "send";
  /** Absent where nothing may be changed. */
  readonly onDraft?: (draft: Draft) => void;
}

export function Actions({ place, select, what = "", of, advised, only, onDraft }: ActionsProps): JSX.Element | null {
  if (!onDraft) return null;
  return (
    <div class="actions">
      {OFFERED[place].slice(0, only ? 1 : undefined).map((command) => (
        <button
          key={command}
          type="button"
          class={command === advised ? "primary" : undefined}
          aria-label={of && `${COMMANDS[command].verb} ${of}`}
          onClick={() => onDraft({ command, select })}
        >
          {COMMANDS[command].verb} {what}
        </button>
      ))}
    </div>
  );
}

interface DialogProps {
  readonly name: string;
  readonly project: string;
  /** What this page has asked for. A page that was opened later has only the server's `change`. */
  readonly draft?: Draft;
  readonly change?: Sent<ChangeView>;
  readonly onClose: (hasRun: boolean) => void;
}

export function ChangeDialog({ name, project, draft, change, onClose }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState<string>();
  const send = (request: Promise<unknown>): void =>
    void request.catch((failure: unknown) => setError(messageOf(failure)));
  const propose = (fields: Partial<Change>): void =>
    draft && send(call("propose", { name, change: { ...draft, ...fields } }));
  useLayoutEffect(() => {
    dialog.current?.showModal();
    if (draft?.command !== "quarantine") propose({});
  }, []);

  const { command, select } = change?.change ?? draft ?? { command: "replay", select: "all" };
  const { verb, done, meaning } = COMMANDS[command];
  const { dryRun, run } = change ?? {};
  const asksWhy = !change && command === "quarantine";
  const close = (): void => {
    const closeAll = (): void => {
      dialog.current?.close();
      onClose(run !== undefined);
    };
    void call("dismiss", { name }).then(closeAll, closeAll);
  };
  const onCancel = (event: Event): void => {
    event.preventDefault();
    if (!run?.isRunning) close();
  };

  return (
    <dialog ref={dialog} aria-labelledby="change-title" onCancel={onCancel}>
      <form
        onSubmit={submitted(({ reason, keys }) =>
          propose({ reason, keys: keys === "unblock" ? keys : "keep-blocked" }),
        )}
      >
        <h2 id="change-title">
          {verb} <Text>{describe(select)}</Text>
        </h2>
        <p class="quiet">{meaning}</p>
        {asksWhy && <Grounds />}
        <Notice tone="danger">{error}</Notice>
        {dryRun && (
          <Step
            title={run ? "Result" : "Dry run: nothing is changed yet"}
            task={run ?? dryRun}
            ending={`${run ? "were" : "would be"} ${done}`}
          />
        )}
        {run?.isRunning && <p class="quiet">This goes on if you close the tab.</p>}
        {change && (
          <>
            <h3>The same as a command</h3>
            <Command>{change.command}</Command>
          </>
        )}
        <div class="actions">
          <button type="button" onClick={run?.isRunning ? () => send(call("dismiss", { name })) : close}>
            {run ? (run.isRunning ? "Stop" : "Close") : "Cancel"}
          </button>
          {asksWhy && <button class="primary">Start the dry run</button>}
          {change && !run && Boolean(dryRun?.result?.moved) && (
            <button
              type="button"
              class={command === "discard" ? "destructive" : "primary"}
              onClick={() => send(call("confirm", { name, id: change.id }))}
            >
              {verb} {count(dryRun?.result?.moved ?? 0, "message")} in {project}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

function describe(select: Sent<Change["select"]>): string {
  if (select === "all") return "all dead letters";
  if ("ids" in select) return count(select.ids.length, "message");
  return "keys" in select
    ? `the dead letters of key ${select.keys.join(", ")}`
    : `the cause ${select.causes.join(", ")}`;
}

function Grounds(): JSX.Element {
  return (
    <>
      <label class="field">
        Why, for the record
        <input name="reason" required />
      </label>
      <fieldset>
        <legend>A key that one of them blocks</legend>
        <label class="choice">
          <input type="radio" name="keys" value="keep-blocked" defaultChecked /> waits until the message is restored
        </label>
        <label class="choice">
          <input type="radio" name="keys" value="unblock" /> goes on without it, so a later restore is out of order
        </label>
      </fieldset>
    </>
  );
}

function Step({
  title,
  ending,
  task: { isRunning, progress, result, error },
}: {
  title: string;
  ending: string;
  task: Sent<TaskView<ChangeReport>>;
}): JSX.Element {
  return (
    <>
      <h3>{title}</h3>
      {isRunning && <Progress progress={progress} />}
      <Notice tone="danger">{error}</Notice>
      {result && (
        <>
          <Notice
            tone={result.ok && result.moved === result.selected ? "good" : "warning"}
          >{`${number(result.moved)} of ${count(result.seen, "message")} ${ending}.`}</Notice>
          <ul>
            {result.sentences.map((sentence) => (
              <li key={sentence}>
                <Text>{sentence}</Text>
              </li>
            ))}
          </ul>
          {result.receipt && (
            <>
              <h3>Receipt</h3>
              <pre tabIndex={0}>{result.receipt.split("\n").map(printable).join("\n")}</pre>
            </>
          )}
        </>
      )}
    </>
  );
}
