import { demand } from "../../errors";
import { page, type PageRequest } from "../../resources";
import type { Broker } from "../broker";
import { checkName } from "../limits";
import type { Handlers } from "../rpc";
import { checkMessage, parseDefinition, Revisions, type Schema } from "./revisions";

type Named = { name: string; view?: string; revisionId?: string; schema?: Schema };
type InProject = { parent: string; view?: string; schemaId?: string; schema?: Schema };

export const DELETED_SCHEMA = "_deleted-schema_";

const shown = (schema: Schema, isFull: boolean): Schema => (isFull ? schema : { ...schema, definition: null });

export function schemaHandlers({ schemas, topics, iam, time }: Broker): Handlers {
  function revisionsOf(name: string, verb: string): Revisions {
    checkName("schemas", name);
    const revisions = schemas.find(name);
    iam.authorize(`pubsub.schemas.${verb}`, name);
    return revisions;
  }

  /** Takes `SCHEMA` or `SCHEMA@REVISION`. */
  function split(name = ""): [schema: string, revisionId?: string] {
    const [schema = "", revisionId] = name.split("@");
    return [schema, revisionId];
  }

  return {
    CreateSchema({ parent, schemaId = "", schema }: InProject) {
      const revisions = new Revisions(`${parent}/schemas/${schemaId}`);
      checkName("schemas", revisions.name);
      iam.authorize("pubsub.schemas.create", parent);
      schemas.demandFree(revisions.name);
      const first = revisions.commit(schema, time.wall());
      schemas.set(revisions.name, revisions);
      return first;
    },
    GetSchema(request: Named) {
      const [name, id] = split(request.name);
      return shown(revisionsOf(name, "get").find(id).schema, request.view !== "BASIC");
    },
    ListSchemas(request: PageRequest & InProject) {
      iam.authorize("pubsub.schemas.list", request.parent);
      const newest = schemas
        .under(request.parent)
        .map(([name, revisions]) => [name, shown(revisions.find().schema, request.view === "FULL")] as const);
      return page("schemas", newest, request);
    },
    ListSchemaRevisions(request: PageRequest & Named) {
      // Pages go by key, so a newer revision gets a smaller one.
      const newestFirst = revisionsOf(request.name, "listRevisions").all.map(
        ({ schema, serial }) => [String(9e15 - serial), shown(schema, request.view === "FULL")] as const,
      );
      return page("schemas", newestFirst, request);
    },
    CommitSchema: ({ name, schema }: Named) => revisionsOf(name, "commit").commit(schema, time.wall()),
    RollbackSchema({ name, revisionId }: Named) {
      const revisions = revisionsOf(name, "rollback");
      demand(revisionId, "The revision_id must be set.");
      return revisions.commit(revisions.find(revisionId).schema, time.wall());
    },
    DeleteSchemaRevision(request: Named) {
      const [name, id] = split(request.name);
      demand(id, "The name must end in @ and a revision ID.");
      return revisionsOf(name, "delete").delete(id);
    },
    DeleteSchema({ name }: Named) {
      revisionsOf(name, "delete");
      schemas.delete(name);
      iam.policies.delete(name);
      for (const { config } of topics.values()) {
        if (config.schemaSettings?.schema === name) config.schemaSettings.schema = DELETED_SCHEMA;
      }
    },
    ValidateSchema({ parent, schema }: InProject) {
      iam.authorize("pubsub.schemas.validate", parent);
      parseDefinition(schema);
    },
    ValidateMessage(request: InProject & { name?: string; message?: Buffer; encoding?: string }) {
      iam.authorize("pubsub.schemas.validate", request.parent);
      demand(request.encoding === "JSON" || request.encoding === "BINARY", "The encoding must be JSON or BINARY.");
      const [name, id] = split(request.name);
      const definition = name ? schemas.find(name).find(id).definition : parseDefinition(request.schema);
      checkMessage(definition, request.encoding, request.message);
    },
  };
}
