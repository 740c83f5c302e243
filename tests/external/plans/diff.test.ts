import assert from "node:assert/strict";
import { Site, subscriptionPath } from "../../operations/messy-project";
import { cli } from "../../support/project";
import { TOOLS, type Resources } from "./tools";

interface Edit {
  before?: object;
  topic?: object;
  subscription?: object | null;
  /** A new name in the program, and whether the tool is told of the old one. */
  renamed?: "silently" | "declared";
  /** A change by hand, after the first deployment. */
  drift?: object;
}

const EDITS: Record<string, Edit> = {
  filter: { subscription: { filter: "attributes:kind" } },
  ordering: { subscription: { enableMessageOrdering: true } },
  name: { subscription: { name: "another" } },
  topic: { subscription: { topic: "@spare.id" } },
  topicname: { topic: { name: "renamed" } },
  removed: { subscription: null },
  retention: { subscription: { messageRetentionDuration: "600s" } },
  drift: { before: { messageRetentionDuration: "600s" }, drift: { messageRetentionDuration: { seconds: 86400 } } },
  address: { renamed: "silently" },
  moved: { renamed: "declared" },
  abandoned: { before: { deletionPolicy: "ABANDON" }, subscription: null },
  deadline: { subscription: { ackDeadlineSeconds: 30 } },
  longer: { subscription: { messageRetentionDuration: "864000s" } },
  labels: { topic: { labels: { team: "pay" } } },
  untouched: {},
};

function resourcesOf(edits: Record<string, Edit>, isAfter: boolean) {
  const all: Resources = { spare: ["pubsub.Topic", { name: "spare" }] };
  for (const [name, { before, topic, subscription, renamed }] of Object.entries(edits)) {
    all[`t_${name}`] = ["pubsub.Topic", { name, ...(isAfter && topic) }];
    if (isAfter && subscription === null) continue;
    const args = { name, topic: `@t_${name}.id`, ...before, ...(isAfter && subscription) };
    all[isAfter && renamed ? `new_${name}` : name] = [
      "pubsub.Subscription",
      args,
      { was: isAfter && renamed === "declared" ? name : undefined },
    ];
  }
  return all;
}

describe("diff --plan", () => {
  for (const [toolName, start] of Object.entries(TOOLS)) {
    it(`agrees with what a real apply does to each backlog and grant: ${toolName}`, async () => {
      // Pulumi creates before it deletes, so it fails on a name that moves to a new address.
      const edits = Object.fromEntries(
        Object.entries(EDITS).filter(([name]) => name !== "address" || toolName !== "Pulumi"),
      );
      const grant: Resources = {
        grant: [
          "pubsub.SubscriptionIAMMember",
          { subscription: "filter", role: "roles/pubsub.subscriber", member: "AGENT" },
          { after: "filter" },
        ],
      };
      const site = await Site.start();
      try {
        const tool = await start(site.sandbox);
        tool.set({ ...resourcesOf(edits, false), ...grant });
        await tool.apply();
        for (const [name, { drift }] of Object.entries(edits)) {
          if (drift) await site.pubsub.subscription(name).setMetadata(drift);
          await site.publish(name, "waiting");
        }
        site.sandbox.skip(3600_000);

        tool.set({ ...resourcesOf(edits, true), ...grant });
        const plan = await tool.plan();
        const { code, stdout } = await cli(".", "diff", "--plan", plan, "--json");
        const { changes } = JSON.parse(stdout).stacks[0];
        await tool.apply();

        const said = changes
          .filter(({ level, kind }) => level === "loss" && kind === "subscription")
          .map(({ resource }) => resource);
        const lost: string[] = [];
        for (const name of Object.keys(edits))
          if ((await site.consume(name).catch(() => [])).length === 0) lost.push(subscriptionPath(name));
        assert.deepEqual(said.sort(), lost.sort());
        assert.deepEqual([code, lost.length], [1, Object.keys(edits).length - 6]);
        assert.deepEqual(
          changes.filter(({ kind }) => kind === "grant").map(({ resource }) => resource),
          [subscriptionPath("filter")],
        );
        assert.equal(site.sandbox.inventory().iam[subscriptionPath("filter")], undefined);
        assert.equal((await cli(".", "diff", "--plan", plan, "--allow-loss", ...lost, "topicname")).code, 0);
      } finally {
        await site.close();
      }
    });
  }
});
