import assert from "node:assert/strict";
import { mock } from "node:test";
import { peek } from "../../../operations/dlq/commands/peek";
import { replay } from "../../../operations/dlq/commands/replay";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { split } from "../../../operations/dlq/commands/split";
import { BusyError, Notes } from "../../../operations/dlq/problems";
import { findQueue } from "../../../operations/dlq/queue";
import { DrainLease } from "../../../operations/dlq/storage/lease";
import { ApiError } from "../../../sandbox/errors";
import { ofKey, range } from "../../client/rig";
import { BUCKET, counts, events, PROJECT, seeds, World } from "./world";

describe("the lease on a drain", () => {
  const world = World.perTest();
  const entries = async () => Object.values(await world.objects(/^dlq-leases/)).reverse();

  async function takenByBen(onLost: (why: string) => unknown = () => {}) {
    await world.stop();
    await world.start(120_000);
    await world.seed(seeds("e1"));
    const queue = await findQueue(...world.on("billing"));
    return DrainLease.take(queue, { command: "replay", by: "ben", notes: new Notes(), onLost });
  }

  it("lets two replays that start together go one after the other", async () => {
    const all = range(600).map((n) => `${n % 2}:${n}`);
    await world.seed(seeds(...all));
    world.sandbox.faults.shortPull({ times: Infinity }, 50);
    const both = await Promise.all([1, 2].map(() => replay(...world.on("billing", { waitMs: 400 }))));
    assert.deepEqual(
      both.map(({ seen }) => seen).sort((a, b) => a - b),
      [0, 600],
    );
    const got = events(await world.take("billing"));
    for (const key of ["0", "1"]) assert.deepEqual(ofKey(got, key), ofKey(all, key));
  });

  it("refuses while its holder is at work, and names the holder", async () => {
    const lease = await takenByBen();
    let looks = 0;
    world.sandbox.faults.onCall(({ name }) => name === "storage.objects.list" && ++looks === 2 && lease.renew());
    const refusal = new BusyError("`dlq replay` by ben is working on dead-sub; run this again when it has ended.");
    await assert.rejects(peek(...world.on("billing", { waitMs: 200 })), refusal);
    world.sandbox.faults.fail({ call: "storage.objects.list", nth: 2 }, { code: "INVALID_ARGUMENT" });
    await assert.rejects(peek(...world.on("billing")), /by ben may still be at work/);
    await lease.release();
    assert.equal((await peek(...world.on("billing"))).seen, 1);
  });

  it("outlasts a killed holder's messages, and stops a holder that comes back too late", async () => {
    const lost: string[] = [];
    const lease = await takenByBen((why) => lost.push(why));
    await assert.rejects(
      replay(...world.on("billing", { waitMs: 0 })),
      /If it was killed, its lease runs out in \d+ s/,
    );
    world.expireLeases();
    assert.deepEqual((await replay(...world.on("billing"))).counts, counts({ replayed: 1 }));
    await lease.renew().then(() => lease.release());
    assert.match(lost.join(), /ran out/);
    assert.deepEqual(
      (await entries()).map(({ by, seconds, removed }) => [by, seconds, removed]),
      [
        ["ben", 50, 0],
        ["ana", 50, 0],
        ["ana", 0, 1],
      ],
    );
  });

  for (const [when, breakPulls] of Object.entries({
    "a pull's reply was lost": () => world.sandbox.faults.fail({ call: "Pull" }, { code: "UNAVAILABLE", after: true }),
    "it gave up on a pull after handing messages back": () =>
      world.sandbox.faults.onCall(
        ({ name, request }) => name === "Pull" && !(request as any).returnImmediately && new Promise(() => {}),
      ),
  }))
    it(`stays taken while messages may be hidden, since ${when}`, async () => {
      await world.stop();
      await world.start(120_000);
      await world.seed(seeds("k:1", "k:2"));
      breakPulls();
      const { notes } = await peek(...world.on("billing"));
      world.sandbox.faults.clear();
      await assert.rejects(replay(...world.on("billing", { waitMs: 0 })), BusyError);
      assert.match(notes.join(), /the next command waits up to 50 seconds/);
      world.expireLeases();
      await replay(...world.on("billing"));
      assert.deepEqual(events(await world.take("billing")), ["k:1", "k:2"]);
    });

  it("is seen though a listing's pages are short or empty", async () => {
    const lease = await takenByBen();
    world.sandbox.setHarsh(["shortPages"]);
    let pages = 0;
    world.sandbox.faults.onCall(({ name }) => name === "storage.objects.list" && pages++);
    for (const _ of range(40)) await assert.rejects(peek(...world.on("billing", { waitMs: 0 })), BusyError);
    assert.ok(pages > 40, "no page was empty");
    await lease.release();
  });

  it("lengthens the leases of many messages, but only once it has said so", async () => {
    const lease = await takenByBen();
    assert.equal(lease.holdSeconds(1_000_000), 30);
    await lease.renew();
    assert.deepEqual([lease.holdSeconds(1_000_000), (await entries()).at(-1).seconds], [600, 620]);
    await lease.release();
  });

  it("knows its own entry when the reply was lost", async () => {
    await world.seed(seeds("e1"));
    world.sandbox.faults.fail({ call: "storage.objects.insert" }, { after: true });
    const { counts: got, notes } = await replay(...world.on("billing"));
    assert.deepEqual([got, notes, (await entries()).at(-1).seconds], [counts({ replayed: 1 }), [], 0]);
  });

  const plainDrain = () => world.subscribe("plain", { topic: `projects/${PROJECT}/topics/dead` });
  const refuseWrites = () =>
    world.sandbox.faults.fail({ call: "storage.objects.insert", times: Infinity }, { code: "PERMISSION_DENIED" });

  it("refuses to send where there is no bucket or it is refused, and says how to go on", async () => {
    await plainDrain();
    await world.seed(seeds("e1"));
    await assert.rejects(replay(...world.on("plain")), /no quarantine-bucket label.*--bucket.*--without-lease/);
    assert.deepEqual(
      (await replay(...world.on("plain", { bucket: BUCKET, dryRun: true }))).counts,
      counts({ replayed: 1 }),
    );
    refuseWrites();
    await assert.rejects(replay(...world.on("dead-sub")), /objectCreator.*--without-lease/);
    assert.deepEqual(await world.take("billing"), []);
  });

  it("lets peek read a drain that has no bucket, but not hide messages from a lease that it cannot take", async () => {
    await plainDrain();
    await world.seed(seeds("e1"));
    const { seen, notes } = await peek(...world.on("plain"));
    assert.deepEqual([seen, /no lease keeps them off/.test(notes.join())], [1, true]);
    refuseWrites();
    await assert.rejects(peek(...world.on("dead-sub")), /objectCreator.*--without-lease/);
  });

  it("warns first, and goes on, when told to do without a lease that cannot be had", async () => {
    await plainDrain();
    await world.seed(seeds("e1"));
    refuseWrites();
    for (const [drain, why] of Object.entries({ plain: /no quarantine-bucket label/, "dead-sub": /objectCreator/ })) {
      const said: string[] = [];
      const options = {
        withoutLease: true,
        onWarning: (text: string) => said.push(text),
        confirm: async () => said.length === 1,
      };
      assert.deepEqual((await replay(...world.on(drain, options))).counts, counts({ replayed: 1 }));
      assert.match(said[0]!, why);
    }
  });

  it("is respected even by a command that may do without it", async () => {
    const lease = await takenByBen();
    await assert.rejects(replay(...world.on("billing", { waitMs: 0, withoutLease: true })), BusyError);
    await lease.release();
  });

  it("gives up on a bucket that stores the lease and never confirms it", async () => {
    world.sandbox.faults.fail(
      { call: "storage.objects.insert", times: Infinity },
      { code: "PERMISSION_DENIED", after: true },
    );
    await assert.rejects(peek(...world.on("billing")), /does not confirm it/);
  });

  describe("of a command that was frozen", () => {
    afterEach(() => mock.timers.reset());

    /** Two minutes pass for the command and the server. With `isTaken`, ben takes the drain's lease meanwhile. */
    async function freeze({ isTaken }: { isTaken: boolean }) {
      mock.timers.enable({ apis: ["Date"], now: Date.now() + 120_000 });
      if (!isTaken) return;
      const queue = await findQueue(...world.on("billing"));
      const lease = await DrainLease.take(queue, { command: "peek", by: "ben", notes: new Notes(), onLost() {} });
      await lease.release();
    }

    function freezeAtFirst(call: string, options: { isTaken: boolean }, then = () => {}) {
      const stop = world.sandbox.faults.onCall(({ name }) => name === call && (stop(), freeze(options).then(then)));
    }

    it("lets it send nothing more once another has taken it", async () => {
      await world.seed(seeds("k:1", "k:2", "k:3"));
      freezeAtFirst("Publish", { isTaken: true });
      const outcome = await replay(...world.on("billing", { rate: 10 }));
      assert.deepEqual(
        [outcome.counts, events(await world.take("billing"))],
        [counts({ replayed: 1, skipped: 2 }), ["k:1"]],
      );
      assert.match(outcome.stopped!, /lease on dead-sub ran out/);
    });

    it("lets it repeat no publish that had failed", async () => {
      await world.seed(seeds("k:1"));
      freezeAtFirst("Publish", { isTaken: true }, () => {
        throw new ApiError("UNAVAILABLE", "Try again.");
      });
      const outcome = await replay(...world.on("billing"));
      assert.deepEqual([outcome.counts, await world.take("billing")], [counts({ failed: 1 }), []]);
    });

    it("lets it send no further part of a split, and write no record", async () => {
      const [id] = await world.seed([{ event: "k:1", data: "[1,2]" }, ...seeds("other")]);
      freezeAtFirst("Publish", { isTaken: true });
      await split(...world.on("billing", { id: id!, into: { field: ".", size: 1 }, rate: 10 }));
      assert.deepEqual(events(await world.take("billing")), ["k:1#1"]);

      mock.timers.reset();
      await world.stop();
      await world.start();
      await world.seed(seeds("e1"));
      const confirm = () => freeze({ isTaken: true }).then(() => true);
      const { stopped } = await quarantine(...world.on("billing", { reason: "r", confirm }));
      assert.deepEqual([/ran out/.test(stopped!), await world.objects()], [true, {}]);
    });

    it("stops a peek, which would hide messages from whoever has taken it", async () => {
      const renew = mock.method(DrainLease.prototype, "holdSeconds", function (this: DrainLease) {
        // In place of the timer, whose turn comes only after 15 seconds.
        void this.renew();
        return 30;
      });
      freezeAtFirst("Pull", { isTaken: true });
      await assert
        .rejects(peek(...world.on("billing", { waitMs: 30_000 })), /lease on dead-sub ran out/)
        .finally(() => renew.mock.restore());
    });

    it("is renewed if nobody took it meanwhile", async () => {
      await world.seed(seeds("k:1", "k:2"));
      freezeAtFirst("Publish", { isTaken: false });
      const { counts: got } = await replay(...world.on("billing", { rate: 10 }));
      assert.deepEqual([got, events(await world.take("billing"))], [counts({ replayed: 2 }), ["k:1", "k:2"]]);
    });
  });
});
