// `npm run reference` writes the editor's JSON Schema, and the generated parts of docs/table.md and docs/rules.md.
import { readFileSync, writeFileSync } from "node:fs";
import { format, resolveConfig } from "prettier";
import { z } from "zod";
import { judgesResources, RULES } from "../model/judge";
import { tableSchema } from "../table/schema";

/** A node as zod exports it, with the notes that table/schema adds. */
interface Exported {
  readonly type?: string | string[];
  readonly description?: string;
  readonly builtIn?: string | number | boolean;
  readonly switchable?: boolean;
  readonly takesMap?: boolean;
  readonly examples?: string[];
  readonly anyOf?: Exported[];
  readonly items?: Exported;
  readonly properties?: Record<string, Exported>;
  readonly additionalProperties?: Exported | boolean;
}

interface SchemaKey {
  readonly type: string[];
  readonly description?: string;
  readonly default?: Exported["builtIn"];
  readonly examples?: string[];
  readonly items?: SchemaKey;
  readonly properties?: Record<string, SchemaKey>;
  readonly additionalProperties?: SchemaKey | boolean;
}

/** One flat node for each key, which also takes the switches, empty values and lists of one that the table does. */
function simplify(node: Exported): SchemaKey {
  const {
    type,
    examples,
    items,
    properties,
    additionalProperties: others,
  } = node.anyOf?.findLast((each) => each.type !== "null") ?? node;
  return {
    type: [
      ...new Set(
        [type ?? [], node.switchable ? ["boolean", "string"] : [], node.takesMap ? "object" : [], "null"].flat(),
      ),
    ],
    description: node.description,
    default: node.builtIn,
    examples,
    items: items && simplify(items),
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, simplify(each)])),
    additionalProperties: typeof others === "object" ? simplify(others) : others,
  };
}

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
    "top level": table(rows(root, (path) => !["topics", "subscriptions", "defaults"].includes(path))),
    topic: table(rows(keyAt(root, "topics", "*"), () => true)),
    subscription: table(rows(subscription, (path) => path !== "alerts")),
    alerts: table(rows(keyAt(subscription, "alerts"), () => true).filter((line) => !isOfEveryAlert(line))),
    "every alert": table(rows(everyAlert, () => true)),
    rules: catalogue(),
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

/** Each generated file's current text, by its path. */
export async function reference(): Promise<Record<string, string>> {
  const root = simplify(z.toJSONSchema(tableSchema, { io: "input", unrepresentable: "any" }) as Exported);
  const parts = sections(root);
  const defaults = {
    description: keyAt(root, "defaults").description,
    $ref: "#/properties/subscriptions/additionalProperties",
  };
  const schema = {
    $schema: "http://json-schema.org/draft-07/schema#",
    ...root,
    properties: { ...root.properties, defaults },
  };
  const filledIn = (page: string): string =>
    readFileSync(page, "utf8").replace(/(<!-- generated: (.+?) -->).*?(<!-- end -->)/gs, (_, start, name, end) => {
      const lines = parts[name];
      if (!lines) throw new Error(`${page} asks for the part "${name}", which is not generated`);
      return `${start}\n\n${lines.join("\n")}\n\n${end}`;
    });
  const files = {
    "schemas/table.json": JSON.stringify(schema),
    "docs/table.md": filledIn("docs/table.md"),
    "docs/rules.md": filledIn("docs/rules.md"),
  };
  const options = await resolveConfig("docs/table.md");
  const formatted = Object.entries(files).map(async ([filepath, text]) => [
    filepath,
    await format(text, { ...options, filepath }),
  ]);
  return Object.fromEntries(await Promise.all(formatted));
}

if (require.main === module) {
  void reference().then((files) => Object.entries(files).forEach(([path, text]) => writeFileSync(path, text)));
}
