// Writes model/rules/index.ts, so that a new rule is one file. `npm run reference` runs it before it builds.
const { readdirSync, writeFileSync } = require("node:fs");

const codes = readdirSync("model/rules")
  .filter((file) => file.endsWith(".ts") && file !== "index.ts")
  .map((file) => file.slice(0, -".ts".length))
  .sort();
const nameOf = (code) => code.replace(/-(.)/g, (_, letter) => letter.toUpperCase());

const lines = [
  "// `npm run reference` writes this list from the files beside it.",
  ...codes.map((code) => `import ${nameOf(code)} from "./${code}";`),
  "",
  "export const CATALOGUE = [",
  ...codes.map((code) => `  ${nameOf(code)},`),
  "] as const;",
];
writeFileSync("model/rules/index.ts", `${lines.join("\n")}\n`);
