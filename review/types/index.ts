// The module that `reliable-pubsub types` prints. It imports nothing, so it serves either package of the client.
import { topicPath } from "../../model/paths";
import type { ResolvedSubscription, ResolvedTable, ResolvedTopic } from "../../model/resolved";
import { deliveryOf } from "../../model/topology";
import { clientSettings, schemaOutput } from "../../table/expand/client-settings";
import { Declarations } from "./bodies";
import { membersOf, SETTINGS, textOf } from "./settings";

const { subscription, "verify?": verify, "schema?": SCHEMA, ...OF_EVERY_ROW } = SETTINGS;

const PRELUDE = `// The types of the stack's outputs. \`reliable-pubsub types\` wrote this file; run it again after a change to the table.
// The properties that start with ~ exist only for the compiler.

type Topic<Json> = string & { readonly "~json"?: Json };

interface Schema<Body> {
  ${membersOf(SCHEMA).join(";\n  ")};
  readonly "~body"?: Body;
}

interface Subscription<Delivery> {
  readonly subscription: ${subscription} & { readonly "~delivery"?: Delivery };
  ${membersOf(OF_EVERY_ROW).join(";\n  ")};
}`;

const VERIFY = textOf({ verify });

/** It holds no physical name and no setting, so one file serves every stack that has the same rows. */
export function typesOf({ topics, subscriptions }: ResolvedTable): string {
  const declarations = new Declarations();
  const topicsByPath = new Map(topics.map((topic) => [topicPath(topic.project, topic.name), topic]));

  const topicType = (topic: ResolvedTopic): string => {
    const schema = schemaOutput(topic);
    if (!schema) return "Topic<unknown>";
    // A binary event is published as `data`, so no `json` fits.
    return `Topic<${schema.encoding === "binary" ? "never" : declarations.typeOf(schema, "json")}>`;
  };
  const subscriptionType = (row: ResolvedSubscription): string => {
    const schema = schemaOutput(topicsByPath.get(row.topic));
    const parts = [`Subscription<${JSON.stringify(deliveryOf(row))}>`];
    if (clientSettings(row).verify) parts.push(VERIFY);
    if (schema) parts.push(`{ readonly schema: Schema<${declarations.typeOf(schema, "body")}> }`);
    return parts.join(" & ");
  };
  const members = <Row extends { readonly row: string }>(
    rows: readonly Row[],
    typeOf: (row: Row) => string,
  ): string[] =>
    rows
      .toSorted((a, b) => (a.row < b.row ? -1 : 1))
      .map((row) => `    readonly ${JSON.stringify(row.row)}: ${typeOf(row)};`);

  const outputs = [
    "export interface Outputs {",
    "  readonly topics: {",
    ...members(topics, topicType),
    "  };",
    "  readonly subscriptions: {",
    ...members(subscriptions, subscriptionType),
    "  };",
    "  readonly quarantineBucket?: string;",
    "}",
  ];
  return [PRELUDE, ...declarations.interfaces, outputs.join("\n")].join("\n\n");
}

/** Whether a saved file has these types. A formatter may have changed its layout. */
export function hasTypes(saved: string, types: string): boolean {
  const essence = (source: string): string => source.replace(/^\s*\/\/.*/gm, "").replace(/[\s"';,|]/g, "");
  return essence(saved) === essence(types);
}
