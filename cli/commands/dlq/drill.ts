import type { Command } from "@commander-js/extra-typings";
import { drill, type DrillResult } from "../../../operations/dlq/commands/drill";
import { DRILL_ATTRIBUTE } from "../../../operations/dlq/letter";
import { totalsOf } from "../../../operations/dlq/run/summary";
import { addFlags } from "../../flags";
import { present, roughly, say } from "../../output";
import * as values from "../../values";
import { CHANGING, NAME_HELP, subcommand } from "./flags";
import { draftOf, tablesOf } from "./report";
import { change, type ChangeReport, type Session } from "./session";

export function defineDrill(dlq: Command): void {
  const command = subcommand(
    dlq,
    "drill",
    "send one malformed message, and follow it to the drain and the alert",
    "orders-sub",
  )
    .argument("<name>", NAME_HELP)
    .option("--allow-push", "go ahead on a push subscription")
    .option(
      "--attribute <name=value>",
      "an attribute that the subscription's filter needs; may be repeated",
      values.attribute,
    )
    .option("--timeout <duration>", "the longest wait for the drain, and for Monitoring", values.milliseconds);
  addFlags(command, CHANGING).action((name, flags) =>
    change(name, flags, {
      ask: ({ targets }) => `Send one malformed message to ${targets.join(", ")}, which can page whoever is on call`,
      async run(session, options) {
        const { allowPush, attribute: attributes, timeout: timeoutMs, dryRun = false } = flags;
        const startedAt = new Date();
        const result = await drill(session.connection, { ...options, allowPush, attributes, timeoutMs });
        return reportOf(result, session, { dryRun, startedAt });
      },
    }),
  );
}

function reportOf(result: DrillResult, session: Session, run: { dryRun: boolean; startedAt: Date }): ChangeReport {
  const sentences = describe(result, session);
  const about = { ...run, drain: result.drain, endedAt: new Date(), project: session.connection.project };
  return {
    ok: result.passed || run.dryRun,
    json: result,
    show: () => sentences.forEach(say),
    draft: (by) =>
      draftOf("drill", { ...about, by }, sentences, result.removal ? tablesOf(result.removal, session) : []),
  };
}

function describe(result: DrillResult, { suggest }: Session): string[] {
  const { id, subscription, drain, expected, seconds = 0, alert, monitoring, stopped, removal, removed } = result;
  const bounds = `${roughly(expected.least)} to ${roughly(expected.most)}`;
  const verdict = seconds > expected.most ? "later than" : seconds < expected.least ? "sooner than" : "within";
  const took = seconds < 10 ? `${seconds.toFixed(1)}s` : roughly(seconds);
  const byWhom = result.byConsumer ? " The consumer dead-lettered it itself." : "";
  const message = {
    notSent: `Nothing was sent. A malformed message to ${subscription} should reach ${drain} in ${bounds}.`,
    arrived: `The message reached ${drain} after ${took}, ${verdict} the expected ${bounds}.${byWhom}`,
    accepted: `The consumer of ${subscription} accepted the malformed message, unless another reader took it off ${drain}.`,
    notRunning: `The consumer of ${subscription} is not running: nothing was delivered, and nothing can reach ${drain}.`,
    retrying: `The message has not reached ${drain} (expected: ${bounds}). The consumer is behind, or forwarding fails; run \`audit\`.`,
    unknown: `The message has not been seen on ${drain} (expected: ${bounds}), and Monitoring does not yet say why.`,
  }[result.message];
  const rule = alert ? `"${alert.policy}" (above ${alert.above} for ${roughly(alert.forSeconds)})` : "";
  const watched = {
    shown: `Monitoring showed it long enough for ${rule}.${alert?.silence ? "" : " Check that the notification arrived."}`,
    notShown: `Monitoring did not show it long enough for ${rule}.`,
    underThreshold: `One message is under the threshold of ${rule}, so no alert was expected.`,
    noAlert: `No enabled alert watches the depth of ${drain}; run \`audit\`.`,
  };
  const isLeft = !["notSent", "accepted"].includes(result.message) && !removed;
  const cleanUp = suggest({
    command: "quarantine",
    flags: ["--attribute", `${DRILL_ATTRIBUTE}=${id}`, "--reason", "drill"],
  });
  return present([
    stopped && `Stopped early. ${stopped}`,
    message,
    result.isGuess && "That is a guess: Monitoring takes six minutes to be sure, and --timeout was shorter.",
    monitoring && watched[monitoring],
    alert?.silence && `The alert ${rule} ${alert.silence}; run \`audit\`.`,
    removal && `${drain}: ${totalsOf(removal)}`,
    ...(removal?.problems.map(({ reason }) => reason) ?? []),
    isLeft && `The next drill removes the message, or once it is on the drain: ${cleanUp}`,
  ]);
}
