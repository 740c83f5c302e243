// A rehearsal's result is a table, with a row for each subscription and a column for each thing that is observed.

export const COLUMNS = ["order", "deadLetter", "depthAlert", "ageAlert", "replay", "recovery"] as const;
export type Column = (typeof COLUMNS)[number];

/** One observation. A cell that has not passed says why in `detail`. */
export interface Cell {
  readonly status: "passed" | "failed" | "not-applicable" | "cannot-tell";
  readonly text: string;
  readonly detail?: string;
}

export const passed = (text: string): Cell => ({ status: "passed", text });
export const failed = (text: string, detail: string): Cell => ({ status: "failed", text, detail });
export const notApplicable = (text: string, detail: string): Cell => ({ status: "not-applicable", text, detail });
export const cannotTell = (text: string, detail: string): Cell => ({ status: "cannot-tell", text, detail });

export const NOTHING_ON_THE_DRAIN = notApplicable("not reached", "nothing arrived on the drain");
export const NO_REPLAY_FILTER = notApplicable(
  "no replay filter",
  "a replay to one subscription needs the replay filter, which docs/reference/components.md gives",
);
