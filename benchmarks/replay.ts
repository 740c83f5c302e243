// Compares `dlq replay`, `quarantine` and `restore`, with their defaults, with bare loops of the same calls, and measures
// their memory. Rounds alternate which side goes first, and figures are medians. docs/benchmarks.md has the method.
// Usage: node dist/benchmarks/replay.js [ROUNDS [PART...]]. It exits with 1 if a target is missed.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { DEAD_LETTER, EVENT_ID, type OutgoingMessage } from "../client/attributes";
import { publishBatch } from "../client/transport/publish";
import { DEFAULT_WAIT_MS } from "../operations/dlq/options";
import { inParallel } from "../operations/dlq/parallel";
import { Connection } from "../operations/google";
import { startSandbox, type Sandbox } from "../sandbox";
import { startPubSubEmulator } from "../scripts/programs";
import { BUCKET_LABEL } from "../table/expand/pubsub";
import { PROJECT, type Measurement, type Side } from "./replay-sides";
import { median, Results } from "./results";

const RATIO = 0.8;
const MEGABYTES = 500;
/** The quiet period, and the tenth of it that follows the last ack. */
const QUIET_SECONDS = (DEFAULT_WAIT_MS * 1.1) / 1000;

type Command = "replay" | "quarantine" | "restore";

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

/** Fills a new queue, and runs the sides on it one after the other. */
async function measure(host: string, backlog: Backlog, sides: readonly Side[]): Promise<Measurement[]> {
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
  for (const side of sides) {
    const args = [join(__dirname, "replay-sides.js"), side, host, name, `${count}`];
    measurements.push(JSON.parse((await promisify(execFile)(process.execPath, args)).stdout) as Measurement);
  }
  for (const resource of [source, drain, topic, queue]) await resource.delete();
  await connection.close();
  return measurements;
}

function spread(ratios: number[]): string {
  return `${median(ratios).toFixed(2)} (${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)})`;
}

/** One round's measurements, each list in the order of the commands. */
type Round = Record<"ours" | "bare" | "floor", Measurement[]>;

/** `floor` is a further side, which shows how near to the bare loop the server lets a command come. */
async function compare(
  label: string,
  host: string,
  backlog: Backlog,
  commands: Command[],
  floor?: Side,
): Promise<void> {
  const sides = {
    ours: commands,
    bare: commands.map((command) => `bare ${command}` as const),
    floor: floor ? [floor] : [],
  };
  const parts = (["ours", "bare", "floor"] as const).filter((part) => sides[part].length > 0);
  const rounds: Round[] = [];
  for (let number = 0; number < roundCount; number++) {
    const round: Round = { ours: [], bare: [], floor: [] };
    for (const part of number % 2 ? parts.toReversed() : parts) round[part] = await measure(host, backlog, sides[part]);
    rounds.push(round);
  }
  for (const [index, command] of commands.entries()) {
    const across = (part: keyof Round): Measurement[] => rounds.flatMap((round) => round[part][index] ?? []);
    const secondsOf = (part: keyof Round): number[] => across(part).map(({ seconds }) => seconds);
    // A restore acks nothing, so no tenth follows its quiet period.
    const quiet = command === "restore" ? DEFAULT_WAIT_MS / 1000 : QUIET_SECONDS;
    const ours = secondsOf("ours").map((seconds) => seconds - quiet);
    const bare = secondsOf("bare");
    const againstBare = (times: number[]): number[] => times.map((seconds, round) => (bare[round] ?? NaN) / seconds);
    const rate = (seconds: number[]): string => `${whole(backlog.count / median(seconds))}/s`;
    const measured = [
      spread(againstBare(ours)),
      `${rate(ours)} against ${rate(bare)}`,
      `${median(againstBare(secondsOf("ours"))).toFixed(2)} with ${quiet.toFixed(0)} s of quiet`,
      `${whole(median(across("ours").map(({ peakMegabytes }) => peakMegabytes)))} MB`,
    ];
    if (floor) measured.push(`${floor}: ${spread(againstBare(secondsOf("floor")))}`);
    const name = `${command} on ${label}, ${backlog.keys} keys`;
    results.add(name, measured.join(", "), `${RATIO} or more`, median(againstBare(ours)) >= RATIO);
  }
}

async function onSandbox(work: (sandbox: Sandbox) => Promise<void>): Promise<void> {
  const sandbox = await startSandbox();
  await work(sandbox).finally(() => sandbox.close());
}

/** The sandbox hands out a drain's messages in random order, and sees the order in which they are sent. */
async function weigh(sandbox: Sandbox, backlog: Backlog, sides: readonly Side[]): Promise<void> {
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
  for (const [index, { seconds, peakMegabytes }] of (await measure(sandbox.host, backlog, sides)).entries()) {
    const label = `${sides[index]} of ${whole(backlog.count)} of ${whole(backlog.bytes)} bytes`;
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
      for (const side of ["bare replay", "replay"] as const) await measure(host, USUAL, [side]);
      await compare("Google's emulator", host, USUAL, ["replay"], "holding replay");
      await compare("Google's emulator", host, { ...USUAL, keys: 0 }, ["replay"]);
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
