import { DELETED_SCHEMA } from "../topology";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "deleted-schema",
  severity: "error",
  meaning: "A topic's schema is `_deleted-schema_`.",

  *topic({ schema }) {
    if (schema?.path !== DELETED_SCHEMA) return;
    yield {
      message: "Its schema was deleted, so every publish fails.",
      fix: "Attach a schema again, or clear the topic's schema settings.",
    };
  },
});
