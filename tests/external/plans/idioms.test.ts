// EVERY_COMBINATION=1 puts each fault into every combination, and not only into a spread of them.
import assert from "node:assert/strict";
import { joinRoots } from "../../../model/read/roots";
import { readTerraformPlan } from "../../../model/read/terraform";
import { judgePlan } from "../../../review/check-plan";
import { AGENTS, ALERTS, EVERY_VARIANT, GRANTS, LINKS, PUBLISHERS, READERS } from "./idioms";
import { firstPlan } from "./tools";

/** The variant of each role. A role without one is left out. */
type Choice = Record<string, string | undefined>;

const keys = Object.keys;
const SOUND: Choice[] = keys(LINKS).flatMap((work) =>
  keys(GRANTS)
    .flatMap((how) => keys(AGENTS).map((who) => `${how}_${who}`))
    .flatMap((grant) =>
      keys(READERS).flatMap((reader) =>
        keys(ALERTS).flatMap((alert) =>
          keys(PUBLISHERS).map((feed) => ({ work, forward: grant, ack: grant, reader, alert, feed, writer: feed })),
        ),
      ),
    ),
);

const to = (who: string, grant = "") => grant.replace(/_.*/, `_${who}`);

/** Each fault, and the code that must report it. */
const FAULTS: Record<string, [code: string, edit: (sound: Choice) => Choice]> = {
  "no grant to publish": ["missing-grant", () => ({ forward: undefined })],
  "no grant to ack": ["missing-grant", () => ({ ack: undefined })],
  "an agent made from the ID": ["missing-grant", ({ ack }) => ({ ack: to("fromId", ack) })],
  "another project's agent": ["missing-grant", ({ forward }) => ({ forward: to("another", forward) })],
  "no reader": ["no-drain", () => ({ reader: undefined })],
  "a filtered drain": ["filtered-drain", () => ({ reader: "filtered" })],
  "no alert": ["unwatched-drain", () => ({ alert: undefined })],
  "no backoff": ["no-retry", ({ work }) => ({ work: `${work}_hasty` })],
  "an expiry": ["can-expire", ({ work }) => ({ work: `${work}_expiring` })],
  "no dead-letter policy": ["no-dead-letter", () => ({ work: "unguarded" })],
  "a short name for the queue": ["refused", () => ({ work: "short" })],
  "a sink without its grant": ["mute-sink", () => ({ feed: "sink", writer: undefined })],
};

describe("one queue, in each combination of idioms", () => {
  let findingsOf: (choice: Choice) => string[];
  before(async () => {
    const plan = await firstPlan({ "main.tf": EVERY_VARIANT });
    const picker = (all: any[]) => {
      const parts = all.map((each) => {
        const [role, variant] = each.name.split("__");
        return { role, variant, part: JSON.parse(JSON.stringify(each).replace(/__\w+/g, "")) };
      });
      return (choice: Choice) => parts.filter(({ role, variant }) => variant === choice[role]).map(({ part }) => part);
    };
    const [changes, blocks] = [plan.resource_changes, plan.configuration.root_module.resources].map(picker);
    findingsOf = (choice) => {
      const configuration = { root_module: { resources: blocks(choice) } };
      const picked = readTerraformPlan({
        prior_state: plan.prior_state,
        resource_changes: changes(choice),
        configuration,
      });
      return judgePlan(joinRoots(new Map([["plan", picked]]))).findings.map(
        ({ severity, code }) => `${severity} ${code}`,
      );
    };
  });

  it("has no finding while it is sound, but for doubts where a dynamic block hides its queue", () => {
    assert.equal(SOUND.length, 1200);
    for (const sound of SOUND) {
      const found = findingsOf(sound).filter((each) => sound.work !== "dynamic" || !each.startsWith("unknown"));
      assert.deepEqual(found, [], JSON.stringify(sound));
    }
  });

  for (const [fault, [code, edit]] of Object.entries(FAULTS)) {
    it(`does not pass in silence with ${fault}`, () => {
      for (const sound of SOUND.filter((_, index) => process.env.EVERY_COMBINATION ?? index % 7 === 0)) {
        const found = findingsOf({ ...sound, ...edit(sound) });
        // A doubt about which topic is the queue covers its drain's filter and alert.
        const isInDoubt = sound.work === "dynamic" && code.endsWith("drain") && found.includes("unknown no-drain");
        assert.ok(isInDoubt || found.some((each) => each.endsWith(` ${code}`)), JSON.stringify([sound, found]));
      }
    });
  }
});
