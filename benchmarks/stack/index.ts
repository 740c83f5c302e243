// Times the Pulumi program and the commands at 50 and 500 rows, each as a whole process. Figures are medians.
// Usage: node dist/benchmarks/stack [ROUNDS]. It exits with 1 if a target is missed.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { median, Results } from "../results";
import type { Evaluation } from "./evaluate";
import { ROOT, writeProject } from "./project";

const ROUNDS = Number(process.argv[2] ?? 3);
/** Commands that take a fraction of a second are repeated more. */
const QUICK_ROUNDS = 5 * ROUNDS;

interface Timed {
  readonly seconds: number;
  readonly output: string;
}

const folder = mkdtempSync(join(tmpdir(), "bench-"));
const results = new Results("Stack");

/** A folder, and Node's arguments. */
type Run = readonly [cwd: string, ...args: string[]];

function timeOnce([cwd, ...args]: Run): Timed {
  const start = performance.now();
  const output = execFileSync(process.execPath, args, { cwd: join(folder, cwd), maxBuffer: Infinity, stdio: "pipe" });
  return { output: output.toString(), seconds: (performance.now() - start) / 1000 };
}

/** The runs take turns, so that a slow minute falls on all of them. Gives a run's median, and its first output. */
function timeInTurns(rounds: number, runs: readonly Run[]): (run: Run) => Timed {
  const timings = Array.from({ length: rounds }, () => runs.map((run) => ({ run, ...timeOnce(run) }))).flat();
  return (run) => {
    const own = timings.filter((each) => each.run === run);
    return { output: own[0]?.output ?? "", seconds: median(own.map(({ seconds }) => seconds)) };
  };
}

function compare(label: string, ours: number, other: number, most: number, unit = "s"): void {
  const show = (value: number): string => `${value.toFixed(unit === "s" ? 2 : 0)} ${unit}`;
  results.add(
    label,
    `${(ours / other).toFixed(2)}: ${show(ours)} against ${show(other)}`,
    `at most ${most}`,
    ours <= most * other,
  );
}

/** Returns the seconds that our program takes. */
function programs(rows: number): number {
  const evaluate = (cwd: string, main: string, config: object): Run => [
    join(String(rows), cwd),
    join(__dirname, "evaluate.js"),
    main,
    JSON.stringify({ "gcp:project": "demo-bench", "bench:rows": String(rows), ...config }),
  ];
  const runs = {
    installed: evaluate(".", "index.ts", { "bench:table": "table.yaml" }),
    fromSource: evaluate(".", "clone/index.ts", { "bench:table": "table.yaml" }),
    tuned: evaluate(".", "tuned.ts", { "bench:tuned": "true" }),
    plain: evaluate("default", "index.ts", {}),
  };
  const timingOf = timeInTurns(ROUNDS, Object.values(runs));
  const resultOf = (run: Run): Timed & Evaluation => ({ ...timingOf(run), ...JSON.parse(timingOf(run).output) });
  for (const run of Object.values(runs)) assert.deepEqual(resultOf(run).declared, resultOf(runs.installed).declared);

  const plain = resultOf(runs.plain);
  const tuned = resultOf(runs.tuned);
  for (const [label, run] of Object.entries({ Installed: runs.installed, "From source": runs.fromSource })) {
    const { seconds, peakMegabytes } = resultOf(run);
    compare(`${label}, ${rows} rows: time to plain`, seconds, plain.seconds, 0.5);
    // Compiling the source takes the same time at any size.
    const most = run === runs.fromSource && rows === 50 ? 1.4 : 1.2;
    compare(`${label}, ${rows} rows: time to tuned`, seconds, tuned.seconds, most);
    compare(`${label}, ${rows} rows: memory to tuned`, peakMegabytes, tuned.peakMegabytes, 1.2, "MB");
  }
  return timingOf(runs.installed).seconds;
}

function commands(): void {
  const cli = (rows: number, ...args: string[]): Run => [String(rows), join(ROOT, "dist/cli/main.js"), ...args];
  const pair = (label: string, most: number, rounds: number, ours: Run, other: Run): void => {
    const timingOf = timeInTurns(rounds, [ours, other]);
    compare(label, timingOf(ours).seconds, timingOf(other).seconds, most);
  };
  for (const args of [["check"], ["diff", "--base", "HEAD"], ["rehearse"]]) {
    const rounds = args[0] === "rehearse" ? ROUNDS : QUICK_ROUNDS;
    pair(`${args[0]}, 500 rows to 50`, 12, rounds, cli(500, ...args), cli(50, ...args));
  }
  pair("check, 500 rows to 1", 3, QUICK_ROUNDS, cli(500, "check"), cli(1, "check"));
  pair("--help to node -e 0", 4, QUICK_ROUNDS, cli(1, "--help"), ["1", "-e", "0"]);
}

try {
  for (const rows of [1, 50, 500]) writeProject(join(folder, String(rows)), rows);
  const small = programs(50);
  compare("Program, 500 rows to 50", programs(500), small, 12);
  commands();
} finally {
  results.print();
  rmSync(folder, { recursive: true, force: true });
}
