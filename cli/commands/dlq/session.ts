// What every dlq command does around its operation.
import { appendFileSync } from "node:fs";
import type { Advice } from "../../../operations/dlq/content/advice";
import type { ReadOptions } from "../../../operations/dlq/options";
import type { QueueOptions } from "../../../operations/dlq/queue";
import type { Proposal, RunOptions } from "../../../operations/dlq/run/run";
import { ourCommand, type Connection } from "../../../operations/google";
import { UsageError } from "../../../text/errors";
import { printable } from "../../../text/printable";
import { askYesOrNo, requireAnswerable } from "../../ask";
import type { ValuesOf } from "../../flags";
import { withConnection } from "../../live-project";
import { count, note, printJson, warn } from "../../output";
import { progressBar, type Progress } from "../../progress";
import { whoAmI } from "../../who-am-i";
import type { CHANGING, READING } from "./flags";

const SIGNALS = ["SIGINT", "SIGTERM"];

export interface Session {
  readonly connection: Connection;
  /** What every operation takes. The first Ctrl+C aborts its signal, so that leases are handed back. A second ends the process. */
  readonly options: QueueOptions & ReadOptions & { readonly signal: AbortSignal };
  /** Call it before printing. */
  readonly clearBar: () => void;
  /** A dlq command on the same server and project, to paste. */
  readonly suggest: (advice: Omit<Advice, "when">) => string;
}

export function inSession(
  name: string,
  flags: ValuesOf<typeof READING>,
  work: (session: Session) => Promise<void>,
): Promise<void> {
  return withConnection(flags, async (connection) => {
    const interrupt = new AbortController();
    const unlisten = (): void => SIGNALS.forEach((signal) => process.off(signal, stop));
    const stop = (): void => {
      unlisten();
      interrupt.abort();
    };
    for (const signal of SIGNALS) process.on(signal, stop);

    let bar: Progress | undefined;
    const clearBar = (): void => {
      bar?.stop();
      bar = undefined;
    };
    const onProgress: Progress["update"] = (...state) => (bar ??= progressBar()).update(...state);
    const onWarning = (text: string): void => {
      clearBar();
      warn([text]);
    };
    const { drain, bucket, withoutLease, wait: waitMs } = flags;
    const options = {
      name,
      drain,
      bucket,
      withoutLease,
      waitMs,
      by: whoAmI(),
      signal: interrupt.signal,
      onProgress,
      onWarning,
    };

    const target = [...(drain ? ["--drain", drain] : []), ...(bucket ? ["--bucket", bucket] : [])];
    const suggest: Session["suggest"] = ({ command, flags: own, source = name }) =>
      ourCommand(connection, ["dlq", command, source, ...own, ...target]);
    try {
      onProgress(0, 1, "looking it up");
      await work({ connection, options, clearBar, suggest });
    } finally {
      clearBar();
      unlisten();
    }
  });
}

type ChangeOptions = Omit<RunOptions, "select"> & { readonly by: string };

/** How a command that changed something ended. */
export interface ChangeReport {
  readonly ok: boolean;
  readonly json: object;
  show(): void;
  /** A post-mortem draft. */
  draft(by: string): string;
}

interface Change {
  /** The question, without the project. */
  readonly ask: (proposal: Proposal) => string;
  readonly run: (session: Session, options: ChangeOptions) => Promise<ChangeReport>;
}

export async function change(
  name: string,
  flags: ValuesOf<typeof CHANGING> & { readonly passSize?: number },
  { ask, run }: Change,
): Promise<void> {
  const { dryRun, yes, report, passSize: passBytes } = flags;
  requireAnswerable(flags);
  const by = flags.by ?? whoAmI();
  if (!by) throw new UsageError("this user has no name, as in some containers; say who is acting with --by NAME");

  await inSession(name, flags, async (session) => {
    // A wrong path must show before anything is changed.
    if (report) addToReport(report, "", UsageError);
    const confirm = (proposal: Proposal): Promise<boolean> => {
      session.clearBar();
      const { overtaking } = proposal;
      if (overtaking > 0)
        note(
          `${count(overtaking, "message")} would overtake an earlier one of the same key, as --no-keep-order allows.`,
        );
      return askYesOrNo(printable(`${ask(proposal)}, in ${session.connection.project}?`), session.options.signal);
    };

    const options = { ...session.options, dryRun, passBytes, by, confirm: yes ? undefined : confirm };
    const outcome = await run(session, options).finally(session.clearBar);
    if (flags.json) printJson({ ok: outcome.ok, ...outcome.json });
    else outcome.show();
    if (!outcome.ok) process.exitCode = 1;
    // This is no `UsageError`, whose exit code would say that nothing was changed.
    if (report) addToReport(report, outcome.draft(by), Error);
  });
}

/** It appends, because an incident can take several commands. */
function addToReport(file: string, text: string, Failure: new (message: string) => Error): void {
  try {
    appendFileSync(file, text);
  } catch (error) {
    throw new Failure(`--report: cannot write ${file} (${(error as NodeJS.ErrnoException).code}); check the path`);
  }
}
