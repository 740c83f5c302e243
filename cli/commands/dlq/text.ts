import { DAY, formatDuration, HOUR, MINUTE } from "../../../text/duration";
import type { Reading } from "../../../operations/dlq/reading/hidden";
import { printable } from "../../../text/printable";
import { note, paint, print } from "../../output";

export function say(line: string): void {
  print(printable(line));
}

const said = new Set<string>();

/** A warning that was given before the work is not repeated after it. */
export function warn(lines: readonly string[]): void {
  for (const line of lines) {
    if (!said.has(line)) note(`${paint("yellow", "note:", process.stderr)} ${printable(line)}`);
    said.add(line);
  }
}

/** Rounded down to its two largest units. */
export function roughly(seconds: number): string {
  const unit = seconds >= DAY ? HOUR : seconds >= HOUR ? MINUTE : 1;
  return formatDuration(Math.floor(seconds / unit) * unit);
}

/** How sure the command is to have seen the whole drain. */
export function describeReading({ quietSeconds, counted, doubt }: Reading): string {
  if (doubt) return `Messages may be left. ${doubt} Run this again in a few minutes.`;
  const check = counted === undefined ? "Monitoring gave no fresh count to check that by" : "Monitoring counts no more";
  return `${quietSeconds > 0 ? `The drain was quiet for ${roughly(quietSeconds)}` : "It did not wait for more"}. ${check}.`;
}
