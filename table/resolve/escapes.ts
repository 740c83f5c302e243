// The keys for what Pub/Sub runs or takes beyond the table's own settings: `transforms` and `extra`.
import { Script } from "node:vm";
import { byKey, fieldAt, leavesOf, type AnySettings, type Json, type Transform } from "../../model/fields";
import { SUBSCRIPTION, TOPIC } from "../../model/settings";
import { Refusal, refuse } from "../../text/errors";
import { nearest } from "../../text/suggest";
import { LIMITS } from "../defaults";
import type { Path } from "../problems";
import type { TopicRow } from "../schema/topic";
import type { Scope } from "./scope";

/** Undefined if there are none. The code is compiled to check it, and never run. */
export function resolveTransforms(
  written: TopicRow["transforms"] = [],
  at: Path,
  scope: Scope,
): Transform[] | undefined {
  if (written.length > LIMITS.transforms)
    scope.report.error(at, `got ${written.length}, and Google allows ${LIMITS.transforms}`);
  const all = written.flatMap(({ function: name, file, code: inline, disabled }, index): Transform[] => {
    try {
      if (!name) refuse("name its function");
      if (written.findIndex((other) => other.function === name) < index)
        refuse("another transform has that function; rename one");
      // Line endings differ between checkouts, and would show as a change.
      const code = file && !inline ? scope.readFile(file).replaceAll("\r\n", "\n") : inline;
      if (code === undefined || !file === !inline) refuse("write either code or file");
      if (Buffer.byteLength(code) > LIMITS.transformBytes) refuse("the code is over Google's 20 KB; shorten it");
      if (!code.includes(name)) refuse(`the code does not define ${name}`);
      new Script(code);
      return [{ function: name, code, ...(disabled && { disabled }) }];
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof SyntaxError)) throw error;
      scope.report.error(
        [...at, index],
        `${error instanceof Refusal ? "" : "the code is not plain JavaScript: "}${error.message}`,
      );
      return [];
    }
  });
  return all.length > 0 ? all : undefined;
}

/** The arguments that the rest of the stack is built on. */
const STRUCTURAL =
  /^(name|project|topic|filter|enableMessageOrdering|deadLetterPolicy\.deadLetterTopic|schemaSettings\.schema)(\.|$)/;
/** The provider's arguments that have no line in model/settings.ts. */
const OTHER_ARGUMENTS = ["tags", "deletionPolicy", "ingestionDataSourceSettings"];

function argumentsOf(settings: AnySettings): string[] {
  return [...OTHER_ARGUMENTS, ...Object.values(settings).map(({ field }) => field.replace(/\..*/, ""))];
}

export function isProviderArgument(name: string): boolean {
  return [TOPIC, SUBSCRIPTION].some((settings) => argumentsOf(settings).includes(name));
}

/** `row` has the keys as they were written. */
export function resolveExtra(
  row: { readonly extra?: Json | null },
  settings: AnySettings,
  at: Path,
  { report }: Scope,
): Json | undefined {
  if (!row.extra) return undefined;
  const known = argumentsOf(settings);
  for (const field of Object.keys(leavesOf(row.extra))) {
    const path = [...at, "extra", ...field.split(".")];
    const clash = keyThatAlsoSets(field, row, settings);
    const [argument = ""] = field.split(".");
    const meant = known.includes(argument) ? undefined : nearest(argument, known);
    if (STRUCTURAL.test(field))
      report.error(path, "the stack is built on this argument, so extra cannot set it; use the row's key");
    else if (clash) report.error(path, `the row also sets it, by ${clash}; keep one`);
    else if (meant) report.error([...at, "extra", argument], `the provider would ignore it; did you mean ${meant}?`);
    else if (!known.includes(argument))
      report.note(path, "this version does not know that argument, so only `pulumi preview` can check it");
  }
  return row.extra;
}

function keyThatAlsoSets(field: string, row: object, settings: AnySettings): string | undefined {
  for (const [key, setting] of byKey(settings)) {
    const written = fieldAt(row, key);
    if (written === undefined) continue;
    // A section that is switched off, and the expiration policy, also decide every field inside them.
    const decidesAll = written === null || key === "expiration";
    if (field === setting.field || (decidesAll && field.startsWith(`${setting.field}.`))) return key;
  }
  return undefined;
}
