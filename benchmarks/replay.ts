// Times `dlq replay`, `quarantine` and `restore` as a person waits for them, beside bare loops of the same calls, and
// measures their memory. Rounds alternate which side goes first, and figures are medians.
// Usage: node dist/benchmarks/replay.js [ROUNDS [PART...]]. It exits with 1 if a target is missed.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { DEAD_LETTER, EVENT_ID, type OutgoingMessage } from "../client/attributes";
import { publishBatch } from "../client/transport/publish";
import { inParallel } from "../operations/dlq/parallel";
import type { Outcome } from "../operations/dlq/run/outcome";
import { Connection } from "../operations/google";
import { startSandbox, type Sandbox } from "../sandbox";
import { startPubSubEmulator } from "../scripts/programs";
import { BUCKET_LABEL } from "../table/expand/pubsub";
import { PROJECT, type Command } from "./bare-loops";
import { median, Results } from "./results";

const KEYED_REPLAY_RATIO = 0.5;
const MEGABYTES = 500;

type Side = "ours" | "bare";
type Measurement = { seconds: number; peakMegabytes: number };

interface Backlog {
  readonly count: number;
  readonly keys: number;
  /** A key's dead letters lie on the drain in runs of this many. */
  readonly run: number;
  readonly bytes: number;
  readonly hasBucket?: boolean;
}

const USUAL = { count: 100_000, keys: 100, run: 100, bytes: 1000 };
const whole = (value: number): string => Math.round(value).toLocaleString("en-US");
const results = new Results("Dead letters");
let queues = 0;

/** One whole process, from its start to its exit. */
async function timed(
  side: Side,
  command: Command,
  host: string,
  name: string,
  { count, hasBucket }: Backlog,
): Promise<Measurement> {
  // Google's emulator has no Storage, and so no lease.
  const flags = [...(command === "quarantine" ? ["--reason", "bench"] : []), ...(hasBucket ? [] : ["--without-lease"])];
  const args = {
    ours: [
      join(__dirname, "../cli/main.js"),
      "dlq",
      command,
      name,
      "--all",
      "--yes",
      "--json",
      "--project",
      PROJECT,
      ...flags,
    ],
    bare: [join(__dirname, "bare-loops.js"), command, host, name, `${count}`],
  };
  const env = { ...process.env, PUBSUB_EMULATOR_HOST: host };
  const start = performance.now();
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    ["--require", join(__dirname, "peak-memory.js"), ...args[side]],
    { env },
  );
  const seconds = (performance.now() - start) / 1000;
  const { replayed, quarantined } = (JSON.parse(stdout) as Outcome).counts;
  if (replayed + quarantined !== count)
    throw new Error(`${command} moved ${replayed + quarantined} of ${count} messages`);
  return { seconds, peakMegabytes: Number(stderr.trim().split("\n").at(-1)) };
}

/** Fills a new queue, and runs the commands on it one after the other. */
async function measure(
  host: string,
  backlog: Backlog,
  side: Side,
  commands: readonly Command[],
): Promise<Measurement[]> {
  const { count, keys, run, bytes, hasBucket } = backlog;
  const connection = new Connection({ project: PROJECT, emulatorHost: host });
  const { pubsub } = connection;
  const name = `bench-${queues++}`;
  const creation = { api: "storage", path: "storage/v1/b", action: "create a bucket", role: "" } as const;
  if (hasBucket) await connection.call({ ...creation, query: { project: PROJECT }, body: { name } });
  const [[topic], [queue]] = await Promise.all([pubsub.createTopic(name), pubsub.createTopic(`${name}-dead`)]);
  const labels: Record<string, string> = hasBucket ? { [BUCKET_LABEL]: name } : {};
  const [drain] = await queue.createSubscription(`${name}-drain`, { ackDeadlineSeconds: 60, labels });
  const [source] = await topic.createSubscription(name, { deadLetterPolicy: { deadLetterTopic: queue.name } });

  const data = Buffer.alloc(bytes, "x");
  const epoch = Date.now() - 3_600_000;
  const letter = (index: number): OutgoingMessage => ({
    data,
    orderingKey: keys > 0 ? `key-${Math.floor(index / run) % keys}` : undefined,
    attributes: {
      [EVENT_ID]: `event-${index}`,
      [DEAD_LETTER.subscription]: name,
      [DEAD_LETTER.project]: PROJECT,
      [DEAD_LETTER.deliveryCount]: "5",
      [DEAD_LETTER.publishTime]: new Date(epoch + index).toISOString(),
    },
  });
  await inParallel(Array(count / run).keys(), 10, async (number) => {
    const messages = Array.from({ length: run }, (_, index) => letter(number * run + index));
    await publishBatch(pubsub, queue.name, messages);
  });

  const measurements: Measurement[] = [];
  for (const command of commands) measurements.push(await timed(side, command, host, name, backlog));
  for (const resource of [source, drain, topic, queue]) await resource.delete();
  await connection.close();
  return measurements;
}

function spread(ratios: number[]): string {
  return `${median(ratios).toFixed(2)} (${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)})`;
}

/** Without a `target`, the ratio is only reported. */
async function compare(
  label: string,
  host: string,
  backlog: Backlog,
  commands: Command[],
  target?: number,
): Promise<void> {
  const rounds: Record<Side, Measurement[][]> = { ours: [], bare: [] };
  for (let round = 0; round < roundCount; round++) {
    const sides: Side[] = round % 2 ? ["bare", "ours"] : ["ours", "bare"];
    for (const side of sides) rounds[side].push(await measure(host, backlog, side, commands));
  }
  for (const [index, command] of commands.entries()) {
    const secondsOf = (side: Side): number[] => rounds[side].map((round) => round[index]?.seconds ?? NaN);
    const [ours, bare] = [secondsOf("ours"), secondsOf("bare")];
    const ratios = ours.map((seconds, round) => (bare[round] ?? NaN) / seconds);
    const measured = `${spread(ratios)}: ${median(ours).toFixed(1)} s against ${median(bare).toFixed(1)} s`;
    results.add(
      `${command} on ${label}`,
      measured,
      target ? `${target} or more` : "none",
      median(ratios) >= (target ?? 0),
    );
  }
}

async function onSandbox(work: (sandbox: Sandbox) => Promise<void>): Promise<void> {
  const sandbox = await startSandbox();
  await work(sandbox).finally(() => sandbox.close());
}

/** The sandbox hands out a drain's messages in random order, and sees the order in which they are sent. */
async function weigh(sandbox: Sandbox, backlog: Backlog, commands: readonly Command[]): Promise<void> {
  const last = new Map<string | undefined, number>();
  const sent = new Uint8Array(backlog.count);
  let misplaced = 0;
  let repeats = 0;
  sandbox.faults.onCall(({ name, resource, request }) => {
    if (name !== "Publish" || resource.endsWith("-dead")) return;
    for (const { orderingKey, attributes } of (request as { messages: OutgoingMessage[] }).messages) {
      const index = Number(attributes[EVENT_ID]?.replace("event-", ""));
      // A publish that timed out is sent again, which is a repeat and not a change of order.
      if (sent[index]) {
        repeats++;
        continue;
      }
      sent[index] = 1;
      if (index <= (last.get(orderingKey) ?? -1)) misplaced++;
      last.set(orderingKey, index);
    }
  });
  for (const [index, { seconds, peakMegabytes }] of (
    await measure(sandbox.host, backlog, "ours", commands)
  ).entries()) {
    const label = `${commands[index]} of ${whole(backlog.count)} of ${whole(backlog.bytes)} bytes`;
    const measured = `${whole(peakMegabytes)} MB, ${misplaced} out of order, ${repeats} sent twice, ${whole(seconds)} s`;
    const isMet = peakMegabytes <= MEGABYTES && misplaced === 0 && last.size === backlog.keys;
    results.add(label, measured, `${MEGABYTES} MB, in order`, isMet);
  }
}

const PARTS: Record<string, () => Promise<void>> = {
  async emulator() {
    const { host, stop } = await startPubSubEmulator();
    try {
      // Java needs warming up, on the paths of both sides.
      for (const side of ["bare", "ours"] as const) await measure(host, USUAL, side, ["replay"]);
      await compare("Google's emulator", host, USUAL, ["replay"], KEYED_REPLAY_RATIO);
    } finally {
      await stop();
    }
  },
  sandbox: () => onSandbox(({ host }) => compare("the sandbox", host, USUAL, ["replay"])),
  bucket: () =>
    onSandbox(({ host }) =>
      compare("the sandbox", host, { ...USUAL, count: 3000, hasBucket: true }, ["quarantine", "restore"]),
    ),
  million: () =>
    onSandbox((sandbox) =>
      weigh(sandbox, { count: 1e6, keys: 1000, run: 1000, bytes: 200, hasBucket: true }, ["replay"]),
    ),
  large: () =>
    onSandbox((sandbox) =>
      weigh(sandbox, { count: 40, keys: 4, run: 1, bytes: 9_990_000, hasBucket: true }, ["quarantine", "restore"]),
    ),
};

process.env.METADATA_SERVER_DETECTION = "none";
const [rounds = "3", ...parts] = process.argv.slice(2);
const roundCount = Number(rounds);

async function main(): Promise<void> {
  for (const part of parts.length > 0 ? parts : Object.keys(PARTS)) {
    if (!PARTS[part]) throw new Error(`There is no part ${part}; use ${Object.keys(PARTS).join(", ")}.`);
    await PARTS[part]();
  }
}

void main().finally(() => results.print());
