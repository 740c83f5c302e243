// The package's schema, from which Pulumi generates each language's SDK.
import { describeTable } from "../table/schema/description";
import { Types, type Property } from "./types";

const PACKAGE = "reliable-pubsub";
export const MESSAGING = `${PACKAGE}:index:Messaging`;
export const VERSION: string = require(`${PACKAGE}/package.json`).version;

const TEXT = { type: "string" };
const mapOf = (additionalProperties: Property): Property => ({ type: "object", additionalProperties });

const OUTPUTS = {
  topics: { ...mapOf(TEXT), description: "Each topic's full name, by row." },
  // With a type of its own, Python would export its keys in snake case, which the client does not take.
  subscriptions: {
    ...mapOf(mapOf({ $ref: "pulumi.json#/Any" })),
    description: "Each row's settings for its consumer, by row. The keys are the same in every language.",
  },
  quarantineBucket: { ...TEXT, description: "The bucket that keeps a record of each message taken off a drain." },
};

export function packageSchema(): object {
  const types = new Types(PACKAGE);
  // A table in code has no files.
  const { fileDefaults: _fileDefaults, ...properties } = describeTable().properties ?? {};
  const table = types.of({ type: ["object"], properties }, ["table"]);
  return {
    name: PACKAGE,
    version: VERSION,
    description: "Pub/Sub topics and subscriptions, each with its whole dead-letter path",
    resources: {
      [MESSAGING]: {
        isComponent: true,
        description: "A whole table of topics and subscriptions. A table with any error declares nothing.",
        inputProperties: {
          project: { ...TEXT, plain: true, description: "The project's ID. Default: the config key `gcp:project`." },
          table: { ...table, description: "Default: the config key `table`, which may name files." },
          overrides: { ...table, description: "Merged over the table: maps key by key, and everything else replaced." },
        },
        properties: OUTPUTS,
        required: ["topics", "subscriptions"],
        methods: { grantPublish: `${MESSAGING}/grantPublish`, grantConsume: `${MESSAGING}/grantConsume` },
      },
    },
    functions: {
      [`${MESSAGING}/grantPublish`]: grantMethod("topic", "Lets members publish to a topic."),
      [`${MESSAGING}/grantConsume`]: grantMethod(
        "subscription",
        "Lets members pull a subscription, and publish to its dead-letter topic.",
      ),
    },
    types: types.byToken,
    language: {
      nodejs: { respectSchemaVersion: true },
      python: { respectSchemaVersion: true, pyproject: { enabled: true } },
      csharp: { respectSchemaVersion: true },
      go: { respectSchemaVersion: true },
    },
  };
}

function grantMethod(row: string, description: string): object {
  const properties = {
    __self__: { $ref: `#/resources/${MESSAGING}` },
    [row]: { ...TEXT, plain: true, description: "The row's name." },
    members: {
      ...mapOf(TEXT),
      plain: true,
      description: "From a name to a member, which may be an Output. The name only makes the grant's URN.",
    },
  };
  return { description, inputs: { properties, required: Object.keys(properties) } };
}
