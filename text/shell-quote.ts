import { printable } from "./printable";

/** A command line for a POSIX shell, in which each word stays one word and nothing is expanded. It is safe to print. */
export function commandLine(...words: string[]): string {
  return words.map(quoted).join(" ");
}

function quoted(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", `'\\''`)}'`;
  // A character that cannot be shown would not survive being copied, so its bytes are spelled out.
  const spelled = (char: string): string =>
    [...Buffer.from(char)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  return `$'${word.replace(/./gsu, (char) => (printable(char) === char && !"'\\!".includes(char) ? char : spelled(char)))}'`;
}

/** How a suggested command starts. Without `--no`, npx would fetch whatever has this name, where the package is not installed. */
export const OUR_COMMAND = "npx --no -- reliable-pubsub";
