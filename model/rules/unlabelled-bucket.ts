import { isLabelValue } from "../names";
import { isUnknown } from "../unknown";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "unlabelled-bucket",
  severity: "warning",
  meaning: "The quarantine bucket's name cannot be a label, so `dlq` commands need `--bucket`.",

  *table({ quarantine }) {
    const bucket = quarantine?.bucket;
    if (!bucket || isUnknown(bucket) || isLabelValue(bucket)) return;
    yield { key: "quarantine.bucket", message: "a name with dots cannot be a label; give `dlq` commands --bucket" };
  },
});
