import { parseKmsKey, parseRegion } from "../../model/names";
import { TOPIC } from "../../model/settings";
import { DEFAULTS } from "../defaults";
import { parseMember } from "../values/member";
import { duration, flag, keys, list, option, orOutput, section, text, word, type Keys } from "./building-blocks";
import { rowKeys } from "./common";
import { members } from "./members";

const messageSchema = keys({
  name: option(text(), "By default `<topic>-schema`. Topics that give the same name and definition share one schema."),
  type: option(word(["avro", "protobuf"]), "`avro` or `protobuf`. Required."),
  definition: option(text(), "The schema, as text. An edit is a new revision."),
  file: option(text(), "Instead of `definition`: a file, relative to Pulumi.yaml."),
  encoding: option(word(["json", "binary"]), "How messages are encoded: `json` or `binary`.", DEFAULTS.schemaEncoding),
});

export const topicKeys = {
  ordered: flag("The default for its subscriptions. Pub/Sub has no ordering setting on topics.", DEFAULTS.ordered),
  publishers: members(parseMember, "Members who may publish."),
  retention: option(duration(TOPIC.retention.range), "Keeps messages on the topic, for seek: 10m to 31d."),
  regions: list(
    text(parseRegion),
    "Where messages may be stored. Its dead-letter topics inherit them. To lift the limit, list more: the provider keeps a list that is removed.",
  ),
  enforceInTransit: flag("With `regions`: also refuses to publish or pull through any other region.", false),
  kmsKey: option(
    orOutput(text(parseKmsKey)),
    "A customer-managed key, with the agent's grant on it. Its dead-letter topics inherit it.",
  ),
  schema: section(messageSchema, "A schema that Google checks messages against."),
  ...rowKeys,
};

export type TopicRow = Keys<typeof topicKeys>;
