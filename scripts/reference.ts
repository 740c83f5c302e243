// `npm run reference` writes the editor's JSON Schema, and the generated parts of docs/reference/.
import { readFileSync, writeFileSync } from "node:fs";
import { format, resolveConfig } from "prettier";
import { defineProgram } from "../cli/program";
import { judgesResources, RULES } from "../model/judge";
import { BEHAVIOURS } from "../sandbox/harsh";
import { describeTable, type SchemaKey } from "../table/schema/description";

const PAGES = ["table", "rules", "commands", "sandbox"].map((name) => `docs/reference/${name}.md`);

function rows({ properties = {} }: SchemaKey, descend: (path: string) => boolean, prefix = ""): string[] {
  return Object.entries(properties).flatMap(([name, key]) => {
    const path = prefix + name;
    const entry = typeof key.additionalProperties === "object" ? key.additionalProperties : undefined;
    const inner = descend(path) ? rows(entry ?? key, descend, entry ? `${path}.NAME.` : `${path}.`) : [];
    return [
      `| \`${path}\` | ${key.default === undefined ? "" : `\`${key.default}\``} | ${key.description} |`,
      ...inner,
    ];
  });
}

/** The key at `path`. `*` stands for any entry of a map by name. */
function keyAt(root: SchemaKey, ...path: string[]): SchemaKey {
  let key = root;
  for (const step of path) {
    const inner = step === "*" ? key.additionalProperties : key.properties?.[step];
    if (typeof inner !== "object") throw new Error(`the table's schema has no ${path.join(".")}`);
    key = inner;
  }
  return key;
}

/** The lines of each generated part, by the name in its comment. */
function sections(root: SchemaKey): Record<string, string[]> {
  const table = (lines: string[]): string[] => ["| Key | Default | Meaning |", "|---|---|---|", ...lines];
  const subscription = keyAt(root, "subscriptions", "*");
  // The one alert without a threshold has just the keys that all alerts share.
  const everyAlert = keyAt(subscription, "alerts", "forwardingFailures");
  const isOfEveryAlert = (line: string): boolean =>
    Object.keys(everyAlert.properties ?? {}).some((key) => line.includes(`.${key}\` |`));
  return {
    "top level": table(rows(root, (path) => !["topics", "subscriptions", "defaults", "fileDefaults"].includes(path))),
    topic: table(rows(keyAt(root, "topics", "*"), () => true)),
    subscription: table(rows(subscription, (path) => path !== "alerts")),
    alerts: table(rows(keyAt(subscription, "alerts"), () => true).filter((line) => !isOfEveryAlert(line))),
    "every alert": table(rows(everyAlert, () => true)),
    rules: catalogue(),
    commands: commands(),
    harsh: harshBehaviours(),
  };
}

function catalogue(): string[] {
  const lines = ["error", "warning", "note"].flatMap((severity) =>
    RULES.filter((rule) => rule.severity === severity).map((rule) => {
      const judges = [rule.table && "table", judgesResources(rule) && "resources"].filter(Boolean).join(", ");
      return `| \`${rule.code}\` | ${severity} | ${judges} | ${rule.meaning} |`;
    }),
  );
  return ["| Code | Severity | Judges | Found when |", "|---|---|---|---|", ...lines];
}

/** Flags become code, and nothing else is taken for markup. */
const asMarkdown = (help: string): string => help.replace(/[<*|]/g, "\\$&").replace(/--[a-z-]+/g, "`$&`");

type Command = ReturnType<typeof defineProgram>["commands"][number];

/** A section for each command, with the text of its `--help`. */
function commands(parent: Pick<Command, "commands"> = defineProgram(() => true), path: string[] = []): string[] {
  return parent.commands.flatMap((command) => {
    const words = [...path, command.name()];
    const help = command.createHelp();
    const inputs = [
      ...command.registeredArguments.map(
        (each) => `| \`${each.name().toUpperCase()}\` | ${help.argumentDescription(each)} |`,
      ),
      ...command.options.map((each) => `| \`${each.flags}\` | ${asMarkdown(help.optionDescription(each))} |`),
    ];
    return [
      `${"#".repeat(words.length + 1)} ${words.join(" ")}`,
      "",
      `${command.description().replace(/^./, (first) => first.toUpperCase())}.`,
      "",
      ...(inputs.length > 0 ? ["| Argument or flag | Meaning |", "|---|---|", ...inputs, ""] : []),
      ...commands(command, words),
    ];
  });
}

function harshBehaviours(): string[] {
  const lines = Object.entries(BEHAVIOURS).map(([name, { effect, chance, most, unit, source }]) => {
    const howOften = chance === 1 ? "Always" : `1 in ${Math.round(1 / chance)}`;
    return `| \`${name}\` | ${effect} | ${howOften} | ${most.toLocaleString("en")} ${unit} | ${source} |`;
  });
  return ["| Behaviour | What happens | How often | At most | Source |", "|---|---|---|---|---|", ...lines];
}

/** Each generated file's current text, by its path. */
export async function reference(): Promise<Record<string, string>> {
  const root = describeTable();
  const parts = sections(root);
  const likeARow = (key: string): object => ({
    description: keyAt(root, key).description,
    $ref: "#/properties/subscriptions/additionalProperties",
  });
  const schema = {
    $schema: "http://json-schema.org/draft-07/schema#",
    ...root,
    properties: { ...root.properties, defaults: likeARow("defaults"), fileDefaults: likeARow("fileDefaults") },
  };
  const filledIn = (page: string): string =>
    readFileSync(page, "utf8").replace(/(<!-- generated: (.+?) -->).*?(<!-- end -->)/gs, (_, start, name, end) => {
      const lines = parts[name];
      if (!lines) throw new Error(`${page} asks for the part "${name}", which is not generated`);
      return `${start}\n\n${lines.join("\n")}\n\n${end}`;
    });
  const files = {
    "schemas/table.json": JSON.stringify(schema, (key, value) => (/^takes(Map|Output)$/.test(key) ? undefined : value)),
    ...Object.fromEntries(PAGES.map((page) => [page, filledIn(page)])),
  };
  const options = await resolveConfig("README.md");
  const formatted = Object.entries(files).map(async ([filepath, text]) => [
    filepath,
    await format(text, { ...options, filepath }),
  ]);
  return Object.fromEntries(await Promise.all(formatted));
}

if (require.main === module) {
  void reference().then((files) => Object.entries(files).forEach(([path, text]) => writeFileSync(path, text)));
}
