// `check`'s result as SARIF 2.1.0, which code review tools show at each finding's line.
import { resolve } from "node:path";
import { RULES } from "../../model/judge";
import type { Position } from "../../model/topology";
import type { CheckedPlan } from "../../review/check-plan";
import type { CheckedStack } from "../../review/check-stacks";
import { formatProblem } from "../../table/problems";
import { inRepository } from "./annotations";

const LEVELS = { error: "error", warning: "warning", unknown: "warning", note: "note" };

/** SARIF needs a rule for the errors of a table that have no code. */
const INVALID = { code: "invalid", meaning: "A table cannot be deployed as it is written." };

interface Result {
  readonly code?: string;
  readonly severity: keyof typeof LEVELS;
  readonly text: string;
  readonly position?: Position;
  /** A resource's address or path. */
  readonly name?: string;
}

export function planAsSarif({ findings }: CheckedPlan, files: readonly string[]): object {
  const results = findings.map((each) => ({
    ...each,
    text: `${each.address ?? each.resource}: ${each.message} ${each.fix}`,
    name: each.address ?? each.resource,
  }));
  // With several plans, an address starts with its plan's file.
  return asSarif(results, (name) => resolve(files.find((file) => name?.startsWith(`${file}:`)) ?? files[0] ?? ""));
}

export function stacksAsSarif(stacks: readonly CheckedStack[], file: string | undefined): object {
  const results = stacks.flatMap(({ problems, notes = [], findings = [] }): Result[] => [
    ...[...problems, ...notes].map((each) => ({ ...each, text: formatProblem({ ...each, position: undefined }) })),
    ...findings.map((each) => ({
      ...each,
      text: `${each.resource}: ${each.message} ${each.fix}`,
      name: each.resource,
    })),
  ]);
  // A fault in the shared table is the same in every stack, and is said once.
  const distinct = new Map(results.map((each) => [JSON.stringify([each.text, each.position]), each]));
  return asSarif([...distinct.values()], () => (file ? resolve(file) : "Pulumi.yaml"));
}

/** GitHub refuses a result without a file, so one that has no position is put at the top of `fileOf(name)`. */
function asSarif(results: readonly Result[], fileOf: (name?: string) => string): object {
  const used = new Set(results.map(({ code = INVALID.code }) => code));
  const rules = [...RULES, INVALID]
    .filter(({ code }) => used.has(code))
    .map(({ code, meaning }) => ({ id: code, shortDescription: { text: meaning } }));
  const asResult = ({ code = INVALID.code, severity, text, position, name }: Result): object => {
    const { file, line, column } = position ?? { file: fileOf(name), line: 1, column: 1 };
    const uri = inRepository(file).split("/").map(encodeURIComponent).join("/");
    const physicalLocation = { artifactLocation: { uri }, region: { startLine: line, startColumn: column } };
    // In a message, `](` would make a link of a name.
    const message = `${severity === "unknown" ? "Cannot tell. " : ""}${text}`.replaceAll("](", "] (");
    return {
      ruleId: code,
      level: LEVELS[severity],
      message: { text: message },
      locations: [{ physicalLocation, logicalLocations: name && [{ fullyQualifiedName: name, kind: "resource" }] }],
    };
  };
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "reliable-pubsub", rules } }, results: results.map(asResult) }],
  };
}
