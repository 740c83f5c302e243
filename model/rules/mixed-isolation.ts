import { defineRule } from "./support/rule";

export default defineRule({
  code: "mixed-isolation",
  severity: "warning",
  meaning: "Only some subscriptions of a topic isolate replays, so the others would get each replay too.",

  *table({ subscriptions }) {
    const isolatedTopics = new Set(subscriptions.filter((row) => row.isolateReplays).map(({ topic }) => topic));
    const movingAway = new Set(subscriptions.flatMap(({ formerly }) => formerly ?? []));
    const message = "it would also get its siblings' replays, so they need --allow-fanout; isolate all or none";
    for (const row of subscriptions) {
      if (!row.isolateReplays && isolatedTopics.has(row.topic) && !movingAway.has(row.name))
        yield { row, key: "isolateReplays", message };
    }
  },
});
