// Tests of one setting's change, with which settings.ts and keys.ts say what a change puts at risk.
export type Value = string | number | boolean | readonly string[] | undefined;
export type Risk = (before: Value, after: Value) => boolean;

const items = (value: Value): readonly string[] => (typeof value === "object" ? value : []);

export const gone: Risk = (before, after) => Boolean(before) && !after;
export const arrives: Risk = (before, after) => gone(after, before);
export const lower: Risk = (before, after) => Number(after ?? 0) < Number(before ?? 0);
export const higher: Risk = (before, after) => before !== undefined && lower(after, before);
export const gains: Risk = (before, after) => items(after).some((each) => !items(before).includes(each));
export const loses: Risk = (before, after) => gains(after, before);
export const emptied: Risk = (before, after) => items(before).length > 0 && items(after).length === 0;
/** A limit that was set is lifted, or lets more through. */
export const widens: Risk = (before, after) =>
  items(before).length > 0 && (emptied(before, after) || gains(before, after));
/** A limit is set where there was none, or is lowered. */
export const tightens: Risk = (before, after) => after !== undefined && (before === undefined || lower(before, after));
export const wasSet: Risk = (before) => before !== undefined;
export const isSet: Risk = (_, after) => after !== undefined;

export function anyOf(...risks: Risk[]): Risk {
  return (before, after) => risks.some((risk) => risk(before, after));
}
