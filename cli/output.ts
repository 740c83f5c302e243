// Results go to standard output. Progress, notes and errors go to standard error.
import { styleText } from "node:util";
import { formatProblem, type Problem } from "../table/problems";
import { printable } from "../text/printable";

export { count, present, roughly } from "../text/sentences";

type Colour = Parameters<typeof styleText>[0];

export const COLOURS = { error: "red", warning: "yellow", note: "cyan", unknown: "cyan" } as const;

export function print(text = ""): void {
  process.stdout.write(`${text}\n`);
}

/** `JSON.stringify` lets C1 controls and direction marks through, which messages and projects can hold. */
export function printJson(value: unknown): void {
  const escape = (char: string): string =>
    char.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  print(JSON.stringify(value, null, 2).replace(/(?!\n)[\p{C}\p{Zl}\p{Zp}]/gu, escape));
}

export function note(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Prints a line that may hold a message's or a project's text. */
export function say(line: string): void {
  print(printable(line));
}

const warned = new Set<string>();

/** A warning that was given before the work is not repeated after it. */
export function warn(lines: readonly string[]): void {
  for (const line of lines) {
    if (!warned.has(line)) note(`${paint("yellow", "note:", process.stderr)} ${printable(line)}`);
    warned.add(line);
  }
}

export function paint(colour: Colour, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && stream.hasColors() ? styleText(colour, text, { validateStream: false }) : text;
}

export function printError(error: unknown): void {
  const { message = String(error), stack } = error instanceof Error ? error : {};
  const text = (process.env.RELIABLE_PUBSUB_DEBUG && stack) || message;
  note(`${paint("red", "error:", process.stderr)} ${text.split("\n").map(printable).join("\n")}`);
}

export function printProblems(problems: readonly Problem[]): void {
  for (const problem of problems) note(paint(COLOURS[problem.severity], formatProblem(problem), process.stderr));
}

export type Cell = string | { readonly text: string; readonly colour: Colour };

/** Aligned columns. Every cell is made printable. */
export function printTable(head: readonly string[], rows: readonly (readonly Cell[])[]): void {
  const lines = [head.map((text): Cell => ({ text, colour: "bold" })), ...rows].map((cells) =>
    cells.map((cell) =>
      typeof cell === "string" ? { text: printable(cell) } : { ...cell, text: printable(cell.text) },
    ),
  );
  const widths = head.map((_, column) =>
    lines.reduce((widest, cells) => Math.max(widest, cells[column]?.text.length ?? 0), 0),
  );
  const format = (cell: { text: string; colour?: Colour }, column: number): string =>
    (cell.colour ? paint(cell.colour, cell.text) : cell.text) + " ".repeat((widths[column] ?? 0) - cell.text.length);
  print(lines.map((cells) => cells.map(format).join("  ").trimEnd()).join("\n"));
}
