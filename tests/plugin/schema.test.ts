import assert from "node:assert/strict";
import { packageSchema } from "../../plugin/schema";

describe("the plugin's schema", () => {
  const { types } = packageSchema() as any;
  const keysOf = (name: string) => types[`reliable-pubsub:index:${name}`].properties;

  // Programs in other languages import them.
  it("keeps the names of its types", () =>
    assert.deepEqual(
      Object.keys(types)
        .sort()
        .map((token) => token.split(":")[2])
        .join(" "),
      "Adopt Alerts Allow BacklogExpiry Bigquery Channel ChannelType CloudStorage DeadLetter " +
        "DeadLetterExpiry DeadLetters Encoding ExpiredAcks Format ForwardingFailures MinSeverity " +
        "OldestUnacked Push Quarantine Retry Schema SchemaType Severity Subscription Table Topic Transform",
    ));

  it("takes an Output just where the table does", () => {
    const open = Object.keys(types).flatMap((token) =>
      Object.entries<any>(types[token].properties ?? {}).flatMap(([key, { plain }]) =>
        plain ? [] : `${token.split(":")[2]}.${key}`,
      ),
    );
    assert.equal(
      open.sort().join(" "),
      "Bigquery.serviceAccount Bigquery.table Channel.address Channel.channel Channel.id " +
        "CloudStorage.bucket CloudStorage.prefix CloudStorage.serviceAccount CloudStorage.suffix " +
        "Push.audience Push.endpoint Push.serviceAccount Quarantine.bucket Quarantine.kmsKey " +
        "Subscription.runbookUrl Subscription.topic Topic.kmsKey",
    );
  });

  it("has numbers, switches, words and free maps, and no default to hide a lower layer", () => {
    assert.equal(keysOf("DeadLetter").maxAttempts.type, "integer");
    assert.equal(keysOf("Subscription").deadLetter.oneOf[0].type, "boolean");
    assert.equal(keysOf("Subscription").extra.additionalProperties.$ref, "pulumi.json#/Any");
    assert.deepEqual(types["reliable-pubsub:index:Encoding"].enum, [{ value: "json" }, { value: "binary" }]);
    assert.doesNotMatch(JSON.stringify(types), /"default":|undefined/);
  });
});
