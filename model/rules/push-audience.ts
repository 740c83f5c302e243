import { defineRule } from "./support/rule";

const CLOUD_RUN = /^https:\/\/[^/?#]+\.run\.app(?=$|[/?#])/i;

// Only a note, since the service may be public, or have this audience among its custom ones.
export default defineRule({
  code: "push-audience",
  severity: "note",
  meaning: "A row pushes to Cloud Run with an audience that is not the service's URL.",

  *table({ subscriptions }) {
    for (const row of subscriptions) {
      const { endpoint = "", audience } = row.push ?? {};
      const service = CLOUD_RUN.exec(endpoint)?.[0];
      if (!service || audience === undefined || audience.startsWith(service)) continue;
      const fix = "leave audience out, or add it to the service's custom audiences";
      yield {
        row,
        key: "push.audience",
        message: `a private Cloud Run service refuses every push with this audience; ${fix}`,
      };
    }
  },
});
