// The small parts of which reports are put together.
import { DAY, formatDuration, HOUR, MINUTE } from "./duration";

/** Keeps the lines of a list in which a condition stands before each. */
export function present(lines: readonly (string | false | 0 | undefined)[]): string[] {
  return lines.filter((line) => typeof line === "string").filter(Boolean);
}

export function count(amount: number, singular: string, plural = `${singular}s`): string {
  return `${amount.toLocaleString("en-US")} ${amount === 1 ? singular : plural}`;
}

/** A duration, rounded down to its two largest units. */
export function roughly(seconds: number): string {
  const unit = seconds >= DAY ? HOUR : seconds >= HOUR ? MINUTE : 1;
  return formatDuration(Math.floor(seconds / unit) * unit);
}
