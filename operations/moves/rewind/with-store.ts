// A rewind that the store carries: it pauses the consumers, lines the events up, and seeks.
import { setTimeout as sleep } from "node:timers/promises";
import { shortName } from "../../../model/paths";
import { messageOf, UsageError } from "../../../text/errors";
import type { LiveProject } from "../../project";
import { requireIdentity, type ServiceStore } from "../../store/service-store";
import { seekTimeByStore, type Target } from "./checks";
import { outlineOf, RETENTION_WARNING, type PreparedRewind, type RewindOptions } from "./outline";
import { giveUpPlaces, keepPlaces, recordSetAside } from "./places";
import { continued, isStanding, Plans, type Plan } from "./plan";
import { seek, takeSnapshot } from "./seek";
import { setAsideSince, type SetAside } from "./set-aside";

const ACKS_MS = 3000;
const OLD_RECORDS =
  "Some records are from before 0.3.0 and name no key. Stop the consumers first, or those events can be overtaken.";

export class StoreRewind {
  private readonly identity: string;
  private readonly plans: Plans;

  constructor(
    private readonly live: LiveProject,
    private readonly target: Target,
    private readonly store: ServiceStore,
    private readonly options: RewindOptions,
  ) {
    this.identity = requireIdentity(target.subscription);
    this.plans = new Plans(store, this.identity);
  }

  async prepare(): Promise<PreparedRewind> {
    const { store, identity, target, options } = this;
    const earlier = continued(await this.plans.latest(), options);
    const found = earlier ?? (await seekTimeByStore(target, { store, identity }, options));
    const keys = await store.client.blockedKeys(identity);
    const awaited = keys.reduce((sum, key) => sum + (key.awaited ?? 0), 0);
    const isFinished = earlier?.stage === "finished";
    return {
      rewind: {
        ...(await outlineOf(target, found.seekTo)),
        events: isFinished ? awaited : found.events,
        blockedKeys: keys.filter(({ released }) => !released).length,
        runAgain: "listed" in found ? found.listed.map(({ eventId, key }) => ({ eventId, key })) : undefined,
        earlier: earlier && (isFinished ? "finished" : "unfinished"),
        setAside: await this.setAside(found.seekTo),
        warnings: found.withoutKey > 0 ? [RETENTION_WARNING, OLD_RECORDS] : [RETENTION_WARNING],
      },
      act: async () => {
        let plan = earlier ?? (await this.pause(found));
        if (plan.stage === "paused") plan = await this.checkAgain(plan);
        if (plan.stage === "checked") await this.finish(plan);
        else await this.deliverAgain(plan, { isNeeded: awaited > 0 });
        return { seekTo: new Date(plan.seekTo), snapshot: plan.snapshot };
      },
    };
  }

  /** From here on no event is handled, so none can slip between the survey and the seek. */
  private async pause({ seekTo, events, withoutKey }: Pick<Plan, "seekTo" | "events" | "withoutKey">): Promise<Plan> {
    const { since, until, backlogAgeMs, keepOrder } = this.options;
    const { name, latestSeek } = await takeSnapshot(this.live, this.target.subscription.path, { hasStore: true });
    const request = { since, until, backlogAgeMs, keepOrder };
    const plan: Plan = {
      ...request,
      stage: "paused",
      startedAt: new Date(),
      snapshot: name,
      seekTo: Math.min(seekTo, latestSeek),
      events,
      withoutKey,
    };
    await this.plans.stand(plan);
    return plan;
  }

  private async checkAgain(plan: Plan): Promise<Plan> {
    const { store, identity } = this;
    try {
      await store.awaitHandlers(() => this.options.onProgress?.(0, 1, "waiting for running handlers"));
      const { seekTo, events, withoutKey } = await seekTimeByStore(this.target, { store, identity }, plan, plan.seekTo);
      return { ...plan, stage: "checked", seekTo, events, withoutKey };
    } catch (error) {
      await this.plans.withdraw();
      throw error;
    }
  }

  private async finish(plan: Plan): Promise<void> {
    const { plans, options } = this;
    try {
      await plans.stand(plan);
      // While the old records still stand, they keep a handled event whose twin was quarantined from passing for skipped.
      await recordSetAside(this.store, this.identity, await this.setAside(plan.seekTo));
      await keepPlaces(this.store, this.identity, plan, (done) =>
        options.onProgress?.(done, plan.events, "events lined up"),
      );
      // An ack that landed after the seek would take its message away again.
      await sleep(options.waitMs ?? ACKS_MS);
      await this.seek(plan);
      await plans.keepAsLast({ ...plan, stage: "finished" });
      await plans.withdraw();
    } catch (error) {
      const next = `The consumers stay paused until you run this again, or --undo ${shortName(plan.snapshot)}.`;
      throw new Error(`${messageOf(error)} ${next}`, { cause: error });
    }
  }

  /** The second run of a finished rewind. */
  private async deliverAgain(plan: Plan, { isNeeded }: { isNeeded: boolean }): Promise<void> {
    if (plan.withoutKey === 0) await recordSetAside(this.store, this.identity, await this.setAside(plan.seekTo));
    if (isNeeded) await this.seek(plan);
  }

  private seek({ seekTo }: Plan): Promise<void> {
    return seek(this.live.connection, this.target.subscription.path, { time: new Date(seekTo).toISOString() });
  }

  private setAside(seekTo: number): Promise<SetAside[]> {
    return setAsideSince(this.live, this.target.subscription, new Date(seekTo), this.options.bucket);
  }
}

/** The records still stand, so what the seek brings again is dropped as a repeat, and no seek back is needed. */
export async function undoInStore(
  store: ServiceStore,
  identity: string,
  snapshot: string,
): Promise<{ snapshot: string; warning?: string; act: () => Promise<number> }> {
  const plans = new Plans(store, identity);
  const plan = await plans.latest();
  if (!plan || shortName(plan.snapshot) !== shortName(snapshot))
    throw new UsageError(
      `--undo: the last rewind that ${store.address} knows of is ${plan ? shortName(plan.snapshot) : "none"}`,
    );
  const hasDeleted = plan.withoutKey > 0 && plan.stage !== "paused";
  const warning = hasDeleted
    ? `It has deleted ${plan.withoutKey} record(s) from before 0.3.0, so those events run again all the same.`
    : undefined;
  if (warning && isStanding(plan)) throw new Error(`this rewind can only be finished. ${warning}`);
  const act = async (): Promise<number> => {
    if (!isStanding(plan)) await plans.keepAsLast({ ...plan, stage: "undone" });
    const givenUp = await giveUpPlaces(store, identity);
    // If no event has run again, it is as though there had been no rewind.
    if (isStanding(plan)) await plans.withdraw();
    else if (givenUp === plan.events) await plans.keepAsLast(undefined);
    return givenUp;
  };
  return { snapshot: plan.snapshot, warning, act };
}
