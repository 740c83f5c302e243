import { refuse } from "./errors";

export const MINUTE = 60;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The shortest exact spelling, such as `1h30m`. */
export function formatDuration(seconds: number): string {
  const parts = [
    [Math.floor(seconds / DAY), "d"],
    [Math.floor((seconds % DAY) / HOUR), "h"],
    [Math.floor((seconds % HOUR) / MINUTE), "m"],
    [seconds % MINUTE, "s"],
  ];
  return parts.flatMap(([amount, unit]) => (amount ? `${amount}${unit}` : [])).join("") || "0s";
}

const UNITS: readonly [RegExp, number][] = [
  [/^(ms|millis(econds?)?)$/, 0.001],
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
];
const PART = /(\d+(?:\.\d+)?)\s*([a-z]+)\s*/gy;
const HOW = "write a duration such as 90s, 10m, 1h30m or 7d";

/** Whole seconds from `90s`, `1h30m`, `60.0s` or `7 Days`. A bare number needs `bareSeconds`, except 0. */
export function parseDuration(value: string | number, bareSeconds = false): number {
  let text = String(value).trim().toLowerCase();
  if (/^\d+(\.\d+)?$/.test(text)) {
    if (!bareSeconds && Number(text) !== 0) refuse(`add the unit: ${text}d, ${text}h, ${text}m or ${text}s`);
    text += "s";
  }
  const parts = [...text.matchAll(PART)];
  if (!text || parts.map(([part]) => part).join("") !== text) refuse(HOW);
  const secondsIn = (unit: string): number => UNITS.find(([names]) => names.test(unit))?.[1] ?? refuse(HOW);
  const seconds = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * secondsIn(unit), 0);
  const whole = Math.round(seconds);
  return Math.abs(seconds - whole) < 1e-6 ? whole : refuse("use whole seconds");
}
