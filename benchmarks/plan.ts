// Times `check --plan` against the `tofu plan` that made its file, for 200 subscriptions that are not deployed yet.
// It needs `tofu` with Google's provider, which it points at a sandbox.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { startSandbox } from "../sandbox";
import { median, Results } from "./results";

const ROUNDS = 3;
const SUBSCRIPTIONS = 200;

const each = (type: string, name: string, body: string): string =>
  `resource "google_${type}" "${name}" {\n count = ${SUBSCRIPTIONS}\n ${body.replaceAll("; ", "\n")}\n}`;
const of = (resource: string): string => `google_pubsub_${resource}[count.index].id`;
const AGENT = 'member = "serviceAccount:service-1@gcp-sa-pubsub.iam.gserviceaccount.com"';

/** Each has its topic, queue, drain and the agent's two grants. */
const CONFIGURATION = [
  'provider "google" { project = "demo-bench" }',
  each("pubsub_topic", "source", 'name = "jobs-${count.index}"'),
  each("pubsub_topic", "queue", 'name = "bin-${count.index}"'),
  each(
    "pubsub_subscription",
    "work",
    `name = "work-\${count.index}"; topic = ${of("topic.source")}; dead_letter_policy { dead_letter_topic = ${of("topic.queue")} }`,
  ),
  each("pubsub_subscription", "drain", `name = "drain-\${count.index}"; topic = ${of("topic.queue")}`),
  each("pubsub_topic_iam_member", "forward", `topic = ${of("topic.queue")}; role = "roles/pubsub.publisher"; ${AGENT}`),
  each(
    "pubsub_subscription_iam_member",
    "ack",
    `subscription = ${of("subscription.work")}; role = "roles/pubsub.subscriber"; ${AGENT}`,
  ),
].join("\n");

async function main(): Promise<void> {
  const cwd = mkdtempSync(join(tmpdir(), "bench-"));
  const sandbox = await startSandbox();
  const env = {
    ...process.env,
    SANDBOX_URL: sandbox.url,
    GOOGLE_OAUTH_ACCESS_TOKEN: "sandbox",
    GOOGLE_PUBSUB_CUSTOM_ENDPOINT: `${sandbox.url}/v1/`,
  };
  const run = async (program: string, ...args: string[]): Promise<{ seconds: number; stdout: string }> => {
    const start = performance.now();
    const { stdout } = await promisify(execFile)(program, args, { cwd, env, maxBuffer: Infinity });
    return { stdout, seconds: (performance.now() - start) / 1000 };
  };
  try {
    writeFileSync(join(cwd, "main.tf"), CONFIGURATION);
    await run("tofu", "init");
    const theirs: number[] = [];
    const ours: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      theirs.push((await run("tofu", "plan", "-out=tfplan")).seconds);
      if (round === 0) writeFileSync(join(cwd, "plan.json"), (await run("tofu", "show", "-json", "tfplan")).stdout);
      const { seconds, stdout } = await run(
        process.execPath,
        join(__dirname, "../cli/main.js"),
        "check",
        "--plan",
        "plan.json",
      );
      if (!stdout.endsWith(" 0 unknown\n")) throw new Error(`some links were not resolved: ${stdout.slice(-200)}`);
      ours.push(seconds);
    }
    const results = new Results("Plan");
    const ratio = median(ours) / median(theirs);
    const measured = `${ratio.toFixed(3)}: ${median(ours).toFixed(2)} s against ${median(theirs).toFixed(1)} s`;
    results.add("check --plan to tofu plan", measured, "under 0.1", ratio < 0.1);
    results.print();
  } finally {
    await sandbox.close();
    rmSync(cwd, { recursive: true, force: true });
  }
}

void main();
