import { commandLine } from "../../text/shell-quote";
import { shortName } from "../paths";
import { DELETED_SCHEMA } from "../topology";
import { isUnseen } from "../unknown";
import { defineRule, unread } from "./support/rule";

const MOST_REVISIONS = 20;
const SPARE_REVISIONS = 2;

export default defineRule({
  code: "schema-revisions",
  severity: "warning",
  meaning: "A schema has 18 or more of the 20 revisions that Google allows.",

  *topic({ schema }, { facts }) {
    if (!schema || schema.path === DELETED_SCHEMA) return;
    const revisions = facts.revisionsOf(schema.path);
    if (isUnseen(revisions)) yield unread(schema.path, revisions);
    else if (revisions.length >= MOST_REVISIONS - SPARE_REVISIONS) {
      const oldest = `${shortName(schema.path)}@${revisions.at(-1)}`;
      yield {
        resource: schema.path,
        message: `It has ${revisions.length} revisions, and Google refuses an edit once it has ${MOST_REVISIONS}.`,
        fix: `Remove the oldest that no publisher or waiting dead letter uses, with \`gcloud pubsub schemas delete-revision ${oldest}\`.`,
        command: commandLine("gcloud", "pubsub", "schemas", "list-revisions", schema.path),
      };
    }
  },
});
