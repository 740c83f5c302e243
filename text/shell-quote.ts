/** A command line for a POSIX shell, in which each word stays one word and nothing is expanded. */
export function commandLine(...words: string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

/** How a suggested command starts. Without `--no`, npx would fetch whatever has this name, where the package is not installed. */
export const OUR_COMMAND = "npx --no -- reliable-pubsub";
