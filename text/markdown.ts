import { printable } from "./printable";

/** Text that Markdown shows as typed: no emphasis, link, HTML, table cell, mention or template variable. */
export function escapeMarkdown(text: string): string {
  return printable(text).replace(/[\\`*_{}[\]<>|~&#!$@]|:(?=\/\/)|(?<=www)\./g, "\\$&");
}

/** Text as inline code that is also safe in a table's cell. Only in code does GitHub make no links and no mentions. */
export function code(text: string): string {
  const shown = printable(text).replaceAll("|", "\\|");
  const fence = "`".repeat(Math.max(0, ...(shown.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return fence.length > 1 ? `${fence} ${shown} ${fence}` : `\`${shown}\``;
}

/** An error's first line, which is all that a note has room for. */
export function firstLineAsCode(text: string): string {
  return code(text.replace(/\n.*/s, ""));
}
