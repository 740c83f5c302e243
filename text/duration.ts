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
