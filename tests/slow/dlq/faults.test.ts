// Runs each command that changes something once to learn its calls, and then once more for each way of breaking each.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { consume, PermanentError } from "../../../client";
import { ownAttributes, RESTORE, SPLIT_PARTS, type OutgoingMessage } from "../../../client/attributes";
import { drill } from "../../../operations/dlq/commands/drill";
import { DRILL_ATTRIBUTE, DRILL_BODY } from "../../../operations/dlq/letter";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { split } from "../../../operations/dlq/commands/split";
import { isDone, type Outcome } from "../../../operations/dlq/run/outcome";
import { readBacklogs } from "../../../operations/google";
import type { Call, Failure } from "../../../sandbox";
import { boundOf } from "../../../sandbox/harsh";
import { lenient, ofKey, until } from "../../client/rig";
import { tempFolder } from "../../support/project";
import { MAIN, PROJECT, World } from "../../operations/dlq/world";

const attributes = { cities: "東京,Київ" };
const LETTERS = [
  { event: "k:1", data: Buffer.from("[9007199254740993,2]"), attributes },
  { event: "k:2", data: Buffer.from([0, 255, 10]), attributes },
  { event: "keyless", data: Buffer.alloc(0), attributes },
];
const ofAPart = { ...attributes, [SPLIT_PARTS]: "2" };
const PARTS = [
  { event: "k:1#1", data: Buffer.from("[9007199254740993]"), attributes: ofAPart },
  { event: "k:1#2", data: Buffer.from("[2]"), attributes: ofAPart },
];

const REPAIRED = [{ ...LETTERS[0]!, data: Buffer.from("[]") }, ...LETTERS.slice(1)];
const repair = ({ attributes: { eventId } }) => (eventId === "k:1" ? { data: "[]" } : undefined);
const folder = tempFolder({ "fix.js": `module.exports = ${String(repair)}` });

const print = ({ data, orderingKey = "", attributes: all }: OutgoingMessage) =>
  JSON.stringify([
    Object.entries(ownAttributes(all))
      .filter(([name]) => name !== RESTORE)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
    orderingKey,
    Buffer.from(data).toString("hex"),
  ]);
const printsOf = (letters: typeof LETTERS) =>
  letters
    .map(({ event, data, attributes }) =>
      print({ data, orderingKey: /^(.*):/.exec(event)?.[1], attributes: { ...attributes, eventId: event } }),
    )
    .sort();

interface Command {
  /** `ID` is the first letter's. */
  line: string;
  run(world: World, id: string, waitMs: number): Promise<unknown>;
  before?(world: World): Promise<unknown>;
  /** Where the letters are once the job is done. */
  end: Partial<Record<"drain" | "bucket" | "handled", typeof LETTERS>>;
}

// At this rate each message has a request of its own. The drill does not pause between its looks.
const rate = 10;
const clock = { now: Date.now, sleep: async () => {} };
const moveAll = (world: World, _ = "", waitMs = 0) => quarantine(...world.on("billing", { reason: "r", waitMs }));
const COMMANDS: Record<string, Command> = {
  replay: {
    line: `--all --rate ${rate} --wait 0`,
    run: (world, _, waitMs) => replay(...world.on("billing", { rate, waitMs })),
    end: { handled: LETTERS },
  },
  "replay --transform": {
    line: `${folder}/fix.js --all --rate ${rate} --wait 0`,
    run: (world, _, waitMs) =>
      replay(...world.on("billing", { rate, waitMs, transform: { name: "f", apply: repair } })),
    end: { bucket: LETTERS.slice(0, 1), handled: REPAIRED },
  },
  quarantine: { line: "--all --reason r --wait 0", run: moveAll, end: { bucket: LETTERS } },
  restore: {
    line: `--all --rate ${rate} --wait 0`,
    before: moveAll,
    run: (world) => restore(...world.on("billing", { rate, waitMs: 0 })),
    end: { bucket: LETTERS, handled: LETTERS },
  },
  split: {
    line: `--id ID --field . --size 1 --rate ${rate} --wait 0`,
    run: (world, id) => split(...world.on("billing", { id, into: { field: ".", size: 1 }, rate, waitMs: 0 })),
    end: { drain: LETTERS.slice(1), bucket: LETTERS.slice(0, 1), handled: PARTS },
  },
  drill: {
    line: "--wait 0",
    before: (world) => world.alert(100),
    run: (world) => drill(...world.on("billing", { clock, waitMs: 0 })),
    end: { drain: LETTERS },
  },
};

/** The `nth` call of that name, and what happens to it. */
interface Fault {
  name: string;
  nth: number;
  how: Failure | "kill";
}

type Mode = keyof typeof MODES;
const MODES = {
  failed: "any call fails",
  killed: "killed at any change",
  harsh: "any call fails on the harsh sandbox",
};

const isConsumers = ({ resource, name }: Call) =>
  resource.endsWith("/billing") || (name === "Publish" && resource.endsWith("/dead"));

/** Breaks one run, looks for every letter, and finishes the job with a second run. */
async function trial(commandName: string, mode: Mode, fault?: Fault, seed = 1) {
  const command = COMMANDS[commandName]!;
  const waitMs = mode === "harsh" ? 150 : 0;
  const world = await new World().start(400_000, seed);
  const [id] = await world.seed(LETTERS);
  await command.before?.(world);
  const handled: OutgoingMessage[] = [];
  const consumer = consume(world.connection.pubsub, {
    ...lenient(),
    subscription: "billing",
    deadLetterTopic: "dead",
    handler(event) {
      if (DRILL_BODY.equals(event.data)) throw new PermanentError("malformed");
      handled.push({ data: event.data, attributes: event.attributes, orderingKey: event.key });
    },
  });
  const depthOf = async (name: string) => (await readBacklogs(world.connection)).get(name)?.depth;
  const caughtUp = () => until(async () => (await depthOf("billing")) === 0);

  async function whereabouts() {
    await caughtUp();
    const stored = Object.values(await world.objects()).flatMap(({ message }) => message ?? []);
    const bucket = stored.map((message) => ({ ...message, data: Buffer.from(message.data, "base64") }));
    return { drain: await world.onDrain(), bucket, handled };
  }

  try {
    const calls: string[] = [];
    let kill: (() => Promise<unknown>) | undefined;
    let isStruck = false;
    world.sandbox.faults.onCall(async (call) => {
      if (isConsumers(call)) return;
      const nth = calls.filter((name) => name === call.name).length + 1;
      calls.push(call.name);
      if (call.name !== fault?.name || nth !== fault.nth) return;
      isStruck = true;
      // The call of a killed command still takes effect.
      if (fault.how === "kill") await kill!();
      else world.sandbox.faults.fail({ call: call.name, resource: call.resource }, fault.how);
    });
    if (commandName === "drill") {
      // The drill then finds its message at the first look, which spares a pause of five seconds.
      let isSent = false;
      world.sandbox.faults.onCall(async (call) => {
        // The consumer's own pull must pass, or it could never get the message.
        if (isConsumers(call)) return;
        const { name, resource } = call;
        isSent ||= name === "Publish" && resource.endsWith("/orders");
        if (isSent && name === "Pull") await until(() => consumer.stats().deadLettered > 0 || isStruck);
      });
    }
    world.sandbox.setHarsh(mode === "harsh");
    if (mode !== "killed")
      await command
        .run(world, id!, waitMs)
        .catch((error: unknown) => assert.match(String(error), /injected a fault|nothing was sent. A pull failed/));
    else {
      const args = `dlq ${commandName} ${command.line.replace("ID", id!)} billing --yes --project ${PROJECT}`;
      const child = spawn(process.execPath, [MAIN, ...args.split(" ")], { env: world.sandbox.env });
      const output = Promise.all([text(child.stdout), text(child.stderr)]);
      const exited = once(child, "exit");
      kill = () => (child.kill("SIGKILL"), exited);
      assert.deepEqual(await exited, isStruck ? [null, "SIGKILL"] : [0, null], (await output).join(""));
    }
    world.sandbox.faults.clear();
    world.sandbox.setHarsh(false);
    await caughtUp();
    // A late pull sleeps in real time, so it would outlast the jump of the clock, as none does a real minute.
    if (mode === "harsh" && (await depthOf("dead-sub"))) await sleep(boundOf("latePulls"));
    // A killed command's waiting pull can take the messages once more.
    await until(async () => (world.expireLeases(), (await world.onDrain()).length === (await depthOf("dead-sub"))));

    const anywhere = Object.values(await whereabouts())
      .flat()
      .map(print);
    for (const letter of printsOf(LETTERS)) assert.ok(anywhere.includes(letter), `lost ${letter}`);

    world.sandbox.setHarsh(mode === "harsh");
    const second = await command.run(world, id!, waitMs);
    world.sandbox.setHarsh(false);
    // A late sample can count what a broken run took off, which is then said. The end is checked all the same.
    if (mode === "harsh")
      assert.ok(isDone(second as Outcome) || (second as Outcome).reading?.doubt, JSON.stringify(second));
    const end = await whereabouts();
    for (const place of ["drain", "bucket", "handled"] as const) {
      const found = end[place].filter((message) => place !== "bucket" || !(DRILL_ATTRIBUTE in message.attributes));
      assert.deepEqual(found.map(print).sort(), printsOf(command.end[place] ?? []), place);
    }
    const ordered = ofKey(
      handled.map((message) => message.attributes.eventId!),
      "k",
    );
    assert.deepEqual(ordered, ordered.toSorted());
    assert.equal(await depthOf("dead-sub"), end.drain.length);
    assert.deepEqual(await world.take("shipping"), []);
    return { calls, isStruck, repeats: consumer.stats().duplicates };
  } catch (error) {
    throw new Error(`after ${JSON.stringify(fault)}: ${String(error)}`, { cause: error });
  } finally {
    await consumer.stop();
    await world.stop();
  }
}

const FAILURES: Failure[] = [
  { code: "FAILED_PRECONDITION" },
  // A reply that is lost, which the client retries.
  { code: "UNAVAILABLE", after: true },
];

describe("each dlq command that changes something", () => {
  for (const command of Object.keys(COMMANDS))
    for (const [mode, when] of Object.entries(MODES) as [Mode, string][]) {
      if (mode === "harsh" && /split|drill/.test(command)) continue;
      it(`${command} loses and doubles nothing when ${when}`, async () => {
        const { calls } = await trial(command, mode);
        const faults = calls.flatMap((name, index) => {
          const nth = calls.slice(0, index + 1).filter((each) => each === name).length;
          // Pulls go out eight at a time, and the first stands for the others.
          if (name === "Pull" && nth % 8 !== 1) return [];
          // A kill at a call that only reads leaves things as one at the change before it does.
          if (mode === "killed" && /^(Get|List)|\.(get|list)$/.test(name)) return [];
          return (mode === "killed" ? ["kill" as const] : FAILURES).map((how) => ({ name, nth, how }));
        });
        const trials = await pLimit(mode === "killed" ? 4 : 12).map(faults, (fault, seed) =>
          trial(command, mode, fault, seed),
        );
        // How often it polls and renews leases depends on timing. Every other call is made in every run.
        const missed = faults.filter(
          ({ name }, index) => !trials[index]!.isStruck && !/Pull|ModifyAck|Acknowledge|timeSeries/.test(name),
        );
        assert.deepEqual(missed, []);
        if (COMMANDS[command]!.end.handled)
          assert.ok(
            trials.some(({ repeats }) => repeats > 0),
            "no fault made a repeat",
          );
      });
    }
});
