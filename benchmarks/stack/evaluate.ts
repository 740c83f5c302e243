// Evaluates the Pulumi program in the current folder under mocks that do nothing, and prints what it declared.
// Usage: node evaluate.js MAIN CONFIG_AS_JSON
import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { register } from "ts-node";

export interface Evaluation {
  /** How many resources of each type, without components. */
  readonly declared: Record<string, number>;
  readonly peakMegabytes: number;
}

async function main(): Promise<void> {
  const [program = "index.ts", config = "{}"] = process.argv.slice(2);
  const declared: Evaluation["declared"] = {};
  const mocks: pulumi.runtime.Mocks = {
    newResource({ type, name, inputs, custom }) {
      if (custom) declared[type] = (declared[type] ?? 0) + 1;
      return { id: name, state: { name, email: "agent@example.com", hex: "00", ...inputs } };
    },
    call: () => ({}),
  };
  await pulumi.runtime.setMocks(mocks, "bench", "prod");
  pulumi.runtime.setAllConfig(JSON.parse(config));
  register();
  process.once("beforeExit", () =>
    console.log(JSON.stringify({ declared, peakMegabytes: process.resourceUsage().maxRSS / 1024 })),
  );
  await pulumi.runtime.runInPulumiStack(async () => require(resolve(program)));
}

void main();
