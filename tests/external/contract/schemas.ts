import assert from "node:assert/strict";
import { INVALID_ARGUMENT, NOT_FOUND, type Project } from "./project";

const id = { name: "id", type: "long" };
const note = { name: "note", type: ["null", "string"], default: null };
const avro = (...fields: object[]) => ({
  type: "AVRO" as const,
  definition: JSON.stringify({ type: "record", name: "Order", fields }),
});
const proto = (fields: string) => ({
  type: "PROTOCOL_BUFFER" as const,
  definition: `syntax = "proto3"; message Order { ${fields} }`,
});

async function create(c: Project, schema: object) {
  const name = c.newName("schemas");
  const [{ revisionId }] = await c.schemas.createSchema({ parent: c.path, schemaId: name.split("/")[3], schema });
  return { name, revisionId: revisionId! };
}

const commit = (c: Project, name: string, schema: object) =>
  c.schemas.commitSchema({ name, schema: { name, ...schema } });

export function schemaCases(c: Project) {
  it("stores, lists and deletes a schema, and leaves the definition out of the basic view", async () => {
    const { name } = await create(c, avro(id));
    const definitionIn = async (view: "BASIC" | "FULL") => (await c.schemas.getSchema({ name, view }))[0].definition;
    assert.deepEqual([await definitionIn("FULL"), await definitionIn("BASIC")], [avro(id).definition, ""]);
    assert((await c.schemas.listSchemas({ parent: c.path }))[0].some((schema) => schema.name === name));
    await c.schemas.deleteSchema({ name });
    await assert.rejects(c.schemas.getSchema({ name }), NOT_FOUND);
  });

  it("commits, rolls back and deletes revisions, but not the last one", async () => {
    const { name, revisionId } = await create(c, avro(id));
    await assert.rejects(c.schemas.deleteSchemaRevision({ name: `${name}@${revisionId}` }), INVALID_ARGUMENT);
    const [second] = await commit(c, name, avro(id, note));
    const [third] = await c.schemas.rollbackSchema({ name, revisionId });
    const [found] = await c.schemas.getSchema({ name: `${name}@${second.revisionId}`, view: "FULL" });
    assert.deepEqual([found.definition, third.definition], [avro(id, note).definition, avro(id).definition]);
    await c.schemas.deleteSchemaRevision({ name: `${name}@${second.revisionId}` });
    const [left] = await c.schemas.listSchemaRevisions({ name });
    assert.deepEqual(new Set(left.map((each) => each.revisionId)), new Set([revisionId, third.revisionId]));
  });

  it("validates Avro definitions and messages", async () => {
    const parent = c.path;
    await c.schemas.validateSchema({ parent, schema: avro(id) });
    await assert.rejects(c.schemas.validateSchema({ parent, schema: avro(id, id) }), INVALID_ARGUMENT);
    const validate = (encoding: "JSON" | "BINARY", body: string) =>
      c.schemas.validateMessage({ parent, schema: avro(id, note), encoding, message: Buffer.from(body) });
    await validate("JSON", '{"id":9223372036854775807,"note":{"string":"a"}}');
    await validate("BINARY", "\x02\x00");
    for (const body of ['{"id":1}', '{"id":1,"note":"a"}'])
      await assert.rejects(validate("JSON", body), INVALID_ARGUMENT);
    await assert.rejects(validate("BINARY", "\x02"), INVALID_ARGUMENT);
  });

  it("refuses a request with a misfit, and tells a listener the schema of the rest", async () => {
    const { name, revisionId } = await create(c, avro(id));
    c.topic = await c.createTopic({ schemaSettings: { schema: name, encoding: "JSON" } });
    const subscription = await c.subscribe();
    await assert.rejects(c.publish(['{"id":1}', '{"id":"two"}']), INVALID_ARGUMENT);
    await c.publish(['{"id":3}']);
    const [{ message }, ...others] = await c.receive(subscription, 1);
    assert.deepEqual([String(message.data), others], ['{"id":3}', []]);
    assert.deepEqual(message.attributes, {
      googclient_schemaname: name,
      googclient_schemaencoding: "JSON",
      googclient_schemarevisionid: revisionId,
    });
  });

  it("stores a transform, and refuses an import topic with half a source", async () => {
    const javascriptUdf = { functionName: "keep", code: "function keep(message, metadata) { return message; }" };
    const topic = await c.createTopic({ messageTransforms: [{ javascriptUdf }] });
    assert.deepEqual((await c.publisher.getTopic({ topic }))[0].messageTransforms![0]!.javascriptUdf, javascriptUdf);
    await assert.rejects(
      c.createTopic({ ingestionDataSourceSettings: { awsKinesis: { streamArn: "a" } } }),
      INVALID_ARGUMENT,
    );
  });
}

export function schemaCasesBeyondEmulator(c: Project) {
  for (const [before, optional, retyped] of [
    [avro(id), avro(id, note), avro({ ...id, type: "string" })],
    [proto("int64 id = 1;"), proto("int64 id = 1; string note = 2;"), proto("string id = 1;")],
  ]) {
    it(`takes a new optional field in ${before.type}, and refuses a new type`, async () => {
      const { name } = await create(c, before);
      await assert.rejects(commit(c, name, retyped), INVALID_ARGUMENT);
      await commit(c, name, optional);
    });
  }

  it("validates protobuf messages", async () => {
    const validate = (body: string) =>
      c.schemas.validateMessage({
        parent: c.path,
        schema: proto("int32 n = 1;"),
        encoding: "JSON",
        message: Buffer.from(body),
      });
    await validate('{"n":1}');
    await assert.rejects(validate('{"n":"one"}'), INVALID_ARGUMENT);
  });

  it("refuses a transform that is not JavaScript", async () => {
    const javascriptUdf = { functionName: "keep", code: "function keep(" };
    await assert.rejects(c.createTopic({ messageTransforms: [{ javascriptUdf }] }), INVALID_ARGUMENT);
  });
}
