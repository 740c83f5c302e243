import assert from "node:assert/strict";
import { cli, stackFiles, tempProject } from "../support/project";
import { oneRow } from "../support/table";

/** The Pulumi name of a resource, what to do to its inputs, the check that must fail, and the cause that it must give. */
const FAULTS = {
  "the agent's grant on the dead-letter topic is missing": [
    "jobs-dlq/pubsub.publisher/service-agent",
    'props.member = "user:nobody@example.com"',
    "poison: .* the service agent lacks roles/pubsub.publisher on jobs-dlq",
  ],
  "the agent's grant on the subscription is missing": [
    "jobs-sub/pubsub.subscriber/service-agent",
    'props.member = "user:nobody@example.com"',
    "poison: .* the service agent lacks roles/pubsub.subscriber on jobs-sub",
  ],
  "there is no drain": [
    "jobs-dlq-sub",
    'Object.assign(props, { name: "unrelated-sub", topic: "unrelated" })',
    "poison: 5 tries, 0 on drain.* jobs-dlq has no drain",
  ],
  "an alert watches the wrong subscription": [
    "jobs-dlq-sub/deadLetters",
    'props.conditions = JSON.parse(JSON.stringify(props.conditions).replace("jobs-dlq-sub", "sibling"))',
    "depth alert: silent.* watches sibling, not jobs-dlq-sub",
  ],
  "ordering is lost": [
    "jobs-sub",
    "props.enableMessageOrdering = false",
    "events: out of order.* without message ordering",
  ],
  "an operator may not publish": [
    "jobs/pubsub.publisher/group:ops@example.com",
    'props.member = "user:nobody@example.com"',
    "replay: 0 of .* needs roles/pubsub.publisher",
  ],
  "the replay filter is lost": [
    "jobs-sub",
    "props.filter = undefined",
    "replay: .* jobs-sub was deployed without its replay filter",
  ],
};

describe("a rehearsal of a broken program", () => {
  for (const [fault, [resource, edit, cause]] of Object.entries(FAULTS)) {
    it(`fails with the cause when ${fault}`, async () => {
      const program = `
        import { Messaging, readStackTable } from "./components";
        const sabotage = ({ type, name, props, opts }) => {
          if (type.startsWith("gcp:") && name === "${resource}") ${edit};
          return { props, opts };
        };
        new Messaging("messaging", readStackTable(), { transformations: [sabotage] });`;
      const table = oneRow({ operators: ["group:ops@example.com"] }, { subscriptions: { sibling: { topic: "jobs" } } });
      const { code, stdout, output } = await cli(
        tempProject({ ...stackFiles(table), "index.ts": program }),
        "rehearse",
      );
      const failures = stdout.split("\n").filter((line) => line.startsWith("✗"));
      assert.equal(code, 1, output);
      assert.match(failures[0], new RegExp(`^✗ jobs-sub, ${cause}`));
      // A sibling's replay does reach a row without the filter. No other fault touches the sibling.
      assert.deepEqual(
        failures.slice(1).map((line) => line.split(".")[0]),
        fault.includes("replay") ? ["✗ sibling, replay: also jobs-sub"] : [],
      );
    });
  }

  it("shows the program's own error, without a stack trace", async () => {
    const { code, stderr } = await cli(
      tempProject({ ...stackFiles(oneRow()), "index.ts": 'throw new Error("oops")' }),
      "rehearse",
    );
    assert.deepEqual([code, stderr], [1, "error: the Pulumi program failed: oops\n"]);
  });
});
