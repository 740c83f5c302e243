// In GitHub Actions, a problem that has a position also appears at its line in the pull request.
import { relative, resolve } from "node:path";
import type { Position } from "../../model/topology";
import { findProject } from "../../table/files/folder";
import { printable } from "../../text/printable";
import { note } from "../output";

const LEVELS = { error: "error", warning: "warning", unknown: "warning", note: "notice" };

/** `position` is relative to the Pulumi project. */
export function annotate(severity: keyof typeof LEVELS, message: string, position: Position | undefined): void {
  if (!position || process.env.GITHUB_ACTIONS !== "true") return;
  const file = inRepository(position.file).replace(/[%:,\r\n]/g, encodeURIComponent);
  note(
    `::${LEVELS[severity]} file=${file},line=${position.line},col=${position.column}::${printable(message).replaceAll("%", "%25")}`,
  );
}

/** A position's file as a pull request names it. Outside GitHub Actions, the working directory stands for the root. */
export function inRepository(file: string): string {
  return relative(process.env.GITHUB_WORKSPACE ?? ".", resolve(findProject(".") ?? ".", file)).replaceAll("\\", "/");
}
