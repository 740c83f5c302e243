import { someOf } from "../../text/printable";
import { ADD_A_DRAIN, drainageOf, needsADrain } from "./support/drains";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "filtered-drain",
  severity: "error",
  meaning: "A dead-letter topic has only subscriptions with a filter.",

  *queue(queue, context) {
    const drainage = drainageOf(queue, context);
    if (drainage.state !== "only filtered") return;
    const names = someOf(drainage.drains.map(({ name }) => name));
    yield needsADrain(
      "filtered-drain",
      `Each of its subscriptions (${names}) has a filter, so the other dead letters of`,
      queue,
      context,
    );
  },

  fixes: ADD_A_DRAIN,
});
