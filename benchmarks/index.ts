// `npm run bench [NAME...]` runs each benchmark in a process of its own, and exits with 1 if any misses a target.
import { spawnSync } from "node:child_process";
import { join } from "node:path";

const ALL = [
  "stack",
  "plan",
  "sandbox",
  "client",
  "client-order",
  "client-jobs",
  "client-outbox",
  "client-push",
  "replay",
];
/** The sandbox in that process holds a million messages. */
const FLAGS: Record<string, string[]> = { replay: ["--max-old-space-size=10000", "--max-semi-space-size=128"] };

for (const name of process.argv.length > 2 ? process.argv.slice(2) : ALL) {
  if (!ALL.includes(name)) console.error(`There is no benchmark ${name}; use ${ALL.join(", ")}.`);
  const met =
    ALL.includes(name) &&
    spawnSync(process.execPath, [...(FLAGS[name] ?? []), join(__dirname, name)], { stdio: "inherit" }).status === 0;
  if (!met) process.exitCode = 1;
}
