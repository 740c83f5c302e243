// Lets the rules, which do no I/O, ask a live project. Only what a rule really asks for is fetched.
import type { Check, Finding } from "../../model/judge";
import type { Facts, Traffic } from "../../model/rules/support/facts";
import { Unseen, type Answer } from "../../model/unknown";
import { HOUR } from "../../text/duration";
import { readBacklogs, readSeries, type Connection } from "../google";
import { asAnswer, type LiveProject } from ".";

/** Stops a check that needs something which has not been read yet. */
class Fetching {
  constructor(readonly done: Promise<unknown>) {}
}

/** `alertsProject` has a metrics scope that includes the project, so its policies count too. */
export function liveFacts(live: LiveProject, alertsProject?: string, stored?: Traffic["stored"]): Facts {
  const answers = new Map<string, unknown>();
  const fetched = <T>(question: string, ask: () => Promise<T>): Answer<T> => {
    if (answers.has(question)) return answers.get(question) as Answer<T>;
    throw new Fetching(
      ask()
        .catch(asAnswer)
        .then((answer) => answers.set(question, answer)),
    );
  };
  return {
    subscriptionsOf: (topic) => fetched(`subscriptions of ${topic}`, () => live.subscriptionsOf(topic)),
    subscription: (path) =>
      fetched(path, () => live.subscription(path)) ?? new Unseen(`${path} was just deleted.`, "Run the audit again."),
    grantsOn: (resource) => fetched(`grants on ${resource}`, () => live.grantsOn(resource)),
    revisionsOf: (schema) => fetched(`revisions of ${schema}`, () => live.revisionsOf(schema)),
    agent: () => fetched("agent", () => live.serviceAgent()),
    alertsFor: (project) =>
      [...new Set([project, alertsProject ?? project])].map((id) => fetched(`alerts of ${id}`, () => live.alerts(id))),
    traffic: {
      project: live.project,
      stored,
      backlogs: () => fetched("backlogs", () => readBacklogs(live.connection)),
      ackedWithin: (seconds) => fetched(`acks within ${seconds}`, () => ackedWithin(seconds, live.connection)),
    },
  };
}

/** The names of the subscriptions on which a consumer has acked. Google's own acks of filtered-out messages do not count. */
async function ackedWithin(seconds: number, connection: Connection): Promise<Set<string>> {
  const filter = `metric.type = "pubsub.googleapis.com/subscription/ack_message_count" AND resource.labels.project_id = "${connection.project}"`;
  const aggregation = { alignmentPeriod: `${HOUR}s`, perSeriesAligner: "ALIGN_SUM" };
  const series = await readSeries(connection, "acks", { filter, aggregation }, seconds * 1000);
  const acked = series.filter(
    ({ metric, points }) =>
      metric.labels?.delivery_type !== "filter" && points?.some(({ value }) => Number(value.int64Value) > 0),
  );
  return new Set(acked.map(({ resource }) => resource.labels.subscription_id));
}

/** Runs a check until it has all that it asks for. */
export async function withFacts(check: Check): Promise<Finding[]> {
  for (;;) {
    try {
      return check();
    } catch (error) {
      if (!(error instanceof Fetching)) throw error;
      await error.done;
    }
  }
}
