import { projectOf } from "../paths";
import { mayInclude, PUBLISHER, SET_OF_MEMBERS } from "../roles";
import type { Grant } from "../topology";
import { isUnknown, isUnseen } from "../unknown";
import { defineRule } from "./support/rule";

const LOGGING_ACCOUNT = /@gcp-sa-logging\.|^serviceAccount:cloud-logs@/;

// Only a warning, since the sink's writer may have its role from elsewhere.
export default defineRule({
  code: "mute-sink",
  severity: "warning",
  meaning: "In a plan or a program: nothing there lets a log sink publish to its topic.",

  *topic({ path }, { neighbours, facts }) {
    for (const { declaration, writer } of neighbours.get(path) ?? []) {
      if (!writer) continue;
      const grants = [path, `projects/${projectOf(path)}`].map((resource) => facts.grantsOn(resource));
      if (grants.some((each) => isUnseen(each) || each.some((grant) => mayLetPublish(grant, writer)))) continue;
      yield {
        message: `Nothing here lets the sink ${declaration.name} publish to it, so Logging would drop its entries.`,
        fix: `Give the sink's writer identity ${PUBLISHER} on the topic.`,
      };
    }
  },
});

function mayLetPublish({ role, member }: Grant, writer: string): boolean {
  const isUntold = isUnknown(member) && !member.includes("@");
  const isAlike = isUnknown(writer + member) && LOGGING_ACCOUNT.test(member);
  return mayInclude(role, PUBLISHER) && (member === writer || isUntold || isAlike || SET_OF_MEMBERS.test(member));
}
