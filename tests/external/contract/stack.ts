import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT, stackFiles, tempProject } from "../../support/project";
import type { Project } from "./project";

export interface Stack {
  /** Two rows on one topic, and the first one's drain, as REST shows them. */
  readonly row: any;
  readonly sibling: any;
  readonly drain: any;
  /** Declared, and not yet created. */
  readonly alertPolicies: any[];
}

/** What the product declares for a small table: it is deployed into a sandbox of its own, and read back. */
async function declared({ id, path, prefix }: Project) {
  const topic = `${prefix}-stack`;
  const table = {
    channels: { team: { type: "email", address: "nobody@example.com" } },
    topics: { [topic]: {} },
    subscriptions: {
      [`${prefix}-row`]: { topic, alerts: { expiredAcks: true } },
      [`${prefix}-sibling`]: { topic, filter: 'attributes.kind = "wanted"' },
    },
  };
  const cwd = tempProject(stackFiles(table, { "gcp:project": id }));
  const args = [join(ROOT, "dist/cli/main.js"), "sandbox", "--stack", "local", "--port", "0"];
  const child = spawn(process.execPath, args, { cwd });
  const closed = once(child, "close");
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  try {
    for await (const line of createInterface(child.stdout)) {
      const host = /PUBSUB_EMULATOR_HOST=(.+)/.exec(line)?.[1];
      if (!host) continue;
      const list = async (version: string, kind: string): Promise<any[]> =>
        ((await (await fetch(`http://${host}/${version}/${path}/${kind}`)).json()) as any)[kind];
      return {
        topics: await list("v1", "topics"),
        subscriptions: await list("v1", "subscriptions"),
        alertPolicies: await list("v3", "alertPolicies"),
      };
    }
    throw new Error(`the stack did not deploy: ${errors}`);
  } finally {
    child.kill();
    child.stdout.resume();
    await closed;
  }
}

/** Makes the topics and subscriptions, with no backoff and no grants. */
async function deploy(c: Project): Promise<Stack> {
  const { topics, subscriptions, alertPolicies } = await declared(c);
  for (const { name } of topics) await c.createTopic({ name });
  for (const { name, topic, filter, deadLetterPolicy } of subscriptions) {
    await c.subscribe({ name, topic, filter, deadLetterPolicy });
  }
  const [row, sibling] = ["row", "sibling"].map((end) =>
    subscriptions.find(({ name }) => name.endsWith(`${c.prefix}-${end}`)),
  );
  const drain = subscriptions.find(({ topic }) => topic === row.deadLetterPolicy.deadLetterTopic);
  return { row, sibling, drain, alertPolicies };
}

const stacks = new WeakMap<Project, Promise<Stack>>();

export function stackIn(c: Project) {
  if (!stacks.has(c)) stacks.set(c, deploy(c));
  return stacks.get(c)!;
}
