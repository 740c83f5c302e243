/** Checks a value once it is known, and completes it as the table would a literal. Throws a `Refusal`. */
export type Finish = (text: string, project: string) => string;

/** Stands in a table for a Pulumi Output. A key that takes one leaves a mark in the resolved table, and says how to finish it. */
export class Pending {
  constructor(readonly mark: (finish: Finish) => string) {}
}

export const NEEDS_PLAIN_VALUE =
  "got an Output, and this value decides names, which resources exist, or other defaults, all before anything is deployed; write a plain value";
export const NEEDS_A_NAME =
  "got an Output, and each grant needs a name before its member is known, so write a map, such as { checkout: checkout.member }";
