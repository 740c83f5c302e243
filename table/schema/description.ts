// The table's keys as data. The editor's schema, the reference page and the plugin's types are made from it.
import { z } from "zod";
import { tableSchema } from ".";

/** A node as zod exports it, with the notes that table/schema adds. */
interface Exported {
  readonly type?: string | string[];
  readonly description?: string;
  readonly builtIn?: string | number | boolean;
  readonly switchable?: boolean;
  readonly takesMap?: boolean;
  readonly takesOutput?: boolean;
  readonly words?: string[];
  readonly anyOf?: Exported[];
  readonly items?: Exported;
  readonly properties?: Record<string, Exported>;
  readonly additionalProperties?: Exported | boolean;
}

export interface SchemaKey extends Pick<Exported, "takesMap" | "takesOutput"> {
  /** For a single value, the usual one is first. */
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
    words,
    takesOutput,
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
    examples: words,
    takesMap: node.takesMap,
    takesOutput,
    items: items && simplify(items),
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, simplify(each)])),
    additionalProperties: typeof others === "object" ? simplify(others) : others,
  };
}

export function describeTable(): SchemaKey {
  return simplify(z.toJSONSchema(tableSchema, { io: "input", unrepresentable: "any" }) as Exported);
}
