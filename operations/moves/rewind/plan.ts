// What the store holds while a rewind is under way, and of the last one that has ended.
import { z } from "zod";
import { rewindIdOf } from "../../../client/stores/keys";
import { END_OF_TIME } from "../../../client/stores/store";
import { shortName } from "../../../model/paths";
import type { ServiceStore } from "../../store/service-store";
import type { Span } from "./places";

const planSchema = z.object({
  /** "paused" can still be refused. From "checked" on, the rewind can only be finished or undone. */
  stage: z.enum(["paused", "checked", "finished", "undone"]),
  since: z.coerce.date(),
  until: z.coerce.date().optional(),
  backlogAgeMs: z.number().optional(),
  keepOrder: z.boolean().optional(),
  startedAt: z.coerce.date(),
  snapshot: z.string(),
  seekTo: z.number(),
  events: z.number(),
  withoutKey: z.number(),
});
export type Plan = z.infer<typeof planSchema>;

export class Plans {
  constructor(
    private readonly store: ServiceStore,
    private readonly identity: string,
  ) {}

  /** The rewind that is under way, or else the last. */
  async latest(): Promise<Plan | undefined> {
    const json = (await this.store.readPlan(this.standingId)) ?? (await this.store.readPlan(this.lastId));
    return json === undefined ? undefined : planSchema.parse(JSON.parse(json));
  }

  /** The consumers are paused for as long as a plan stands. */
  stand(plan: Plan): Promise<void> {
    return this.store.writePlan(this.standingId, JSON.stringify(plan));
  }

  withdraw(): Promise<void> {
    return this.store.writePlan(this.standingId, undefined);
  }

  /** Undefined forgets the last rewind. */
  keepAsLast(plan: Plan | undefined): Promise<void> {
    return this.store.writePlan(this.lastId, plan && JSON.stringify(plan));
  }

  private get standingId(): string {
    return rewindIdOf(this.identity);
  }

  private get lastId(): string {
    return rewindIdOf(`last ${this.identity}`);
  }
}

export const isStanding = ({ stage }: Plan): boolean => stage === "paused" || stage === "checked";

/** The earlier plan, if this span is a second run of it. It throws where the two cannot both be right. */
export function continued(plan: Plan | undefined, { since, until = END_OF_TIME }: Span): Plan | undefined {
  if (!plan) return undefined;
  const [from, at] = [plan.since.toISOString(), plan.startedAt.toISOString()];
  const end = plan.until ?? END_OF_TIME;
  const span = `--since ${from}${plan.until ? ` --until ${plan.until.toISOString()}` : ""}`;
  if (isStanding(plan)) {
    // "2h" means a later time at each run, so any span within the plan's counts as the same.
    if (since >= plan.since && until <= end) return plan;
    throw new Error(
      `a rewind of a shorter span is not finished. Finish it with ${span}, or first give it up with --undo ${shortName(plan.snapshot)}`,
    );
  }
  if (plan.stage === "finished" && +since === +plan.since && +until === +end) return plan;
  if (since >= plan.startedAt || until <= plan.startedAt) return undefined;
  const rest =
    plan.stage === "finished"
      ? `To finish that rewind, use ${span}`
      : `For the events that its undo gave up, add --until ${at}`;
  throw new Error(
    `what was handled since ${from} was rewound at ${at}, and this would run it a third time. ${rest}. If the fix did not work, use --since ${at}`,
  );
}
