// Flags that several commands share, and the types that follow from their definitions.
import { Option, type Command, type InferOptions, type OptionValues } from "@commander-js/extra-typings";

type AnyOption = Option<string, unknown, unknown, unknown, boolean, unknown>;

/** The values that a list of flags gives a command's action, beside those in `Earlier`. */
export type ValuesOf<Flags extends readonly unknown[], Earlier = object> = Flags extends readonly [
  Option<infer Usage, infer Preset, infer Default, infer Parsed, infer Mandatory, infer Choices>,
  ...infer Rest,
]
  ? ValuesOf<Rest, InferOptions<Earlier, Usage, Default, Parsed, Mandatory, Preset, Choices>>
  : Earlier;

/** `addOption` for a list. */
export function addFlags<
  Args extends unknown[],
  Earlier extends OptionValues,
  const Flags extends readonly AnyOption[],
>(command: Command<Args, Earlier>, flags: Flags): Command<Args, Extract<ValuesOf<Flags, Earlier>, OptionValues>> {
  for (const flag of flags) command.addOption(flag);
  return command as Command<Args, Extract<ValuesOf<Flags, Earlier>, OptionValues>>;
}

export const STACK_FLAG = "-s, --stack <name>";

/** `--cwd` is the program's own flag, so every command has it already. */
export const PROJECT_FLAGS = [
  new Option("--project <id>", "the Google Cloud project").conflicts("stack"),
  new Option(STACK_FLAG, "take the project from this stack's gcp:project"),
] as const;

export const CONSENT_FLAGS = [
  new Option("--dry-run", "say what would happen, and change nothing"),
  new Option("-y, --yes", "do not ask"),
] as const;
