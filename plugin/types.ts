// The table's keys as Pulumi's types. They have no defaults, which an SDK would fill in over the table's own layers.
import { isDeepStrictEqual } from "node:util";
import type { SchemaKey } from "../table/schema/description";

/** A type in Pulumi's schema. One that is `plain` takes no Output. */
export interface Property {
  readonly type?: string;
  readonly $ref?: string;
  readonly items?: Property;
  readonly additionalProperties?: Property;
  readonly oneOf?: readonly Property[];
  readonly plain?: boolean;
  readonly description?: string;
}

export class Types {
  readonly byToken: Record<string, object> = {};

  constructor(private readonly packageName: string) {}

  /** `path` has the keys that lead to `key`, and names its type. */
  of(key: SchemaKey, path: readonly string[]): Property {
    const { type, items, properties, additionalProperties: entry, examples: words } = key;
    const ofOne = [...path.slice(0, -1), path.at(-1)?.replace(/s$/, "") ?? ""];
    if (properties) return this.section(key, properties, path);
    if (typeof entry === "object") return { type: "object", additionalProperties: this.of(entry, ofOne), plain: true };
    if (items) {
      const list = { type: "array", items: this.of(items, ofOne), plain: true };
      const byName = { type: "object", additionalProperties: { type: "string" }, plain: true };
      return key.takesMap ? { oneOf: [list, byName], plain: true } : list;
    }
    if (type.includes("object"))
      return { type: "object", additionalProperties: { $ref: "pulumi.json#/Any" }, plain: true };
    if (words) return this.named({ type: "string", enum: words.map((value) => ({ value })) }, path);
    return { type: type[0], plain: !key.takesOutput };
  }

  /** Only a section that is on or off by default also takes a switch, since Go has no type for a union. */
  private section(key: SchemaKey, keys: Record<string, SchemaKey>, path: readonly string[]): Property {
    const properties = Object.entries(keys).map(([name, inner]) => {
      const builtIn = inner.default === undefined ? "" : ` Default: ${inner.default}.`;
      const description = `${inner.description}${builtIn}`.replace(/\[([^\]]+)\]\([^)]+\)/g, "$1");
      return [name, { ...this.of(inner, [...path, name]), description }];
    });
    const section = this.named({ type: "object", properties: Object.fromEntries(properties) }, path);
    return key.default === undefined ? section : { oneOf: [{ type: "boolean", plain: true }, section], plain: true };
  }

  /** A type is named after its key. The names are in users' programs, so two types that want one name are an error. */
  private named(definition: object, path: readonly string[]): Property {
    const words = path.slice(path.at(-1) === "type" ? -2 : -1);
    const name = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
    const token = `${this.packageName}:index:${name === "Defaults" ? "Subscription" : name}`;
    if (!isDeepStrictEqual(this.byToken[token] ?? definition, definition))
      throw new Error(`${path.join(".")}: another type is called ${token}`);
    this.byToken[token] = definition;
    return { $ref: `#/types/${token}`, plain: true };
  }
}
