// Lists what a build offers to programs and scripts, one fact a line. surface.txt is that list for version 0.1.0.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { evaluate, valueOf } from "../components/mocks";
import { seeds, World } from "../operations/dlq/world";
import { commitAll, run, stackFiles, tempProject, write } from "../support/project";

const KEY = "projects/demo-keys/locations/us/keyRings/main/cryptoKeys/messages";
const schema = { type: "avro", definition: '"string"' };

/** Every key of the first release's table. */
export const TABLE = {
  protect: false,
  labels: { team: "pay" },
  operators: ["group:ops@example.com"],
  quarantine: { location: "US", retention: "30d", kmsKey: KEY },
  channels: { team: { type: "email", address: "team@example.com", minSeverity: "warning" } },
  defaults: { retry: { minBackoff: "5s", maxBackoff: "60s" } },
  topics: {
    jobs: { publishers: ["sender"], kmsKey: KEY, regions: ["us-east1"], retention: "1d", ordered: true },
    typed: { schema, retention: "1d" },
  },
  subscriptions: {
    "jobs-sub": {
      topic: "jobs",
      filter: "attributes:a",
      exactlyOnce: true,
      ackDeadline: "90s",
      retention: "5d",
      retainAcked: true,
      expiration: "60d",
      deadLetter: { maxAttempts: 6, topic: "bin", drain: "bin-drain", retention: "30d", subscribers: ["reader"] },
      subscribers: ["worker"],
      consumer: "billing",
      poisonHint: "bad JSON",
      runbookUrl: "https://example.com/runbook",
      alerts: { expiredAcks: { perMinute: 5, renotify: "1h" }, deadLetters: { above: 1, for: "2m" } },
    },
    pushed: {
      topic: "jobs",
      push: { endpoint: "https://example.com/in", serviceAccount: "pusher", audience: "shop", unwrap: false },
    },
    rows: { topic: "jobs", deadLetter: false, alerts: false, bigquery: { table: "raw.jobs", writeMetadata: true } },
    files: {
      topic: "jobs",
      deadLetter: false,
      alerts: false,
      cloudStorage: { bucket: "demo-files", prefix: "a/", suffix: ".txt", maxDuration: "1m", maxBytes: "1MB" },
    },
  },
};

function shape(at: string, value: any): string[] {
  if (Array.isArray(value)) return [`${at}: list`, ...value.flatMap((item) => shape(`${at}[]`, item))];
  if (!value || typeof value !== "object") return value === undefined ? [] : [`${at}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, each]) => shape(`${at}.${key}`, each));
}

const methods = (at: string, type: any) =>
  Object.getOwnPropertyNames(type.prototype ?? {}).map((method) => `${at}#${method}`);

function exported(root: string) {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  return [".", "./client", "./sandbox"].flatMap((entry) => {
    const file = join(root, exports[entry]);
    const declarations = readFileSync(file.replace(/js$/, "d.ts"), "utf8");
    const types = declarations.match(/^export (type )?\{[^}]*\}|^export interface \w+/gm) ?? [];
    const names = [...Object.keys(require(file)), ...(types.join().match(/\b[A-Z]\w+/g) ?? [])];
    return names.map((name) => `export ${entry} ${name}`);
  });
}

function argumentTypes(root: string) {
  const folder = join(root, "dist/components");
  const declarations = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".d.ts"),
  );
  return declarations.flatMap((file) =>
    [...readFileSync(join(folder, file), "utf8").matchAll(/export interface (\w+)/g)].map(([, name]) => `type ${name}`),
  );
}

async function components(root: string) {
  const { Messaging, OrderedTopic, DeadLetterQueue, ReliableSubscription } = require(join(root, "dist/components"));
  const { result, resources } = await evaluate(() => {
    const topic = new OrderedTopic("lone", { schema, kmsKey: KEY, publishers: ["sender"], channels: { team: "1" } });
    const queue = new DeadLetterQueue("lone-bin", { kmsKey: KEY, subscribers: ["reader"], publishers: ["worker"] });
    new ReliableSubscription("lone-shared", { topic, deadLetterQueue: queue, bigquery: { table: "raw.lone" } });
    const row = new ReliableSubscription("lone-sub", { topic, subscribers: ["worker"], consumer: "billing" });
    return { topic, queue, row, messaging: new Messaging("messaging", { table: TABLE }) };
  });
  const fields = {
    topic: ["topic", "plan", "grantPublish"],
    queue: ["topic", "drain", "plan", "ready", "grantPublish", "grantConsume"],
    row: ["subscription", "deadLetterQueue", "settings", "plan", "grantConsume"],
    messaging: ["topics", "subscriptions", "outputs"],
  };
  return [
    ...Object.entries(fields).flatMap(([kind, names]) => [
      ...names.map((name) => `${kind}.${name}: ${typeof result[kind][name]}`),
      ...shape(`${kind}.plan`, result[kind].plan),
    ]),
    ...shape("outputs", await valueOf(result.messaging.outputs)),
    ...resources.map(({ urn }) => `urn ${urn.replaceAll("reliable-pubsub:index:", "")}`),
    ...resources.flatMap(({ name, inputs }) => (inputs?.filter ? `filter ${name} ${inputs.filter}` : [])),
  ];
}

async function flags(main: string, ...command: string[]): Promise<string[]> {
  const { stdout } = await run(process.execPath, [main, ...command, "--help"]);
  const found = [...stdout.matchAll(/^ {2}((?:-\w, )?--[\w-]+)/gm)].map(
    ([, flag]) => `flag ${command.join(" ")} ${flag}`,
  );
  for (const [, name] of (stdout.split("Commands:")[1]?.split("\n\n")[0] ?? "").matchAll(/^ {2}(?!help)(\w+)/gm))
    found.push(...(await flags(main, ...command, name)));
  return found;
}

async function jsonOutput(main: string) {
  const folder = tempProject(stackFiles(TABLE));
  const world = await new World().start();
  const found: string[] = [];
  const ask = async (line: string, ...more: string[]) => {
    const env = { PUBSUB_EMULATOR_HOST: world.sandbox.host };
    const args = [main, ...line.split(" "), ...more, "--json"];
    const { stdout, output } = await run(process.execPath, args, { cwd: folder, env });
    if (!stdout) throw new Error(`${line}: ${output}`);
    found.push(...shape(`json ${line.replace(/ (billing|-).*/, "")}`, JSON.parse(stdout)));
  };
  try {
    await ask("check");
    await ask("rehearse");
    await commitAll(folder);
    const overrides = { subscriptions: { "jobs-sub": { ordered: false, ackDeadline: 30 } } };
    write(folder, stackFiles(TABLE, { "reliable-pubsub:overrides": overrides }));
    await ask("diff --base HEAD");

    const project = ["--project", world.connection.project];
    const [first] = await world.seed(seeds("a:1", "b:1"));
    await ask("audit", ...project);
    await ask("import", ...project);
    await ask("dlq status", ...project);
    await ask("dlq peek billing --wait 0s", ...project);
    await ask("dlq quarantine billing --wait 0s --yes --reason test --id", first, ...project);
    await ask("dlq replay billing --wait 0s --yes --all", ...project);
    await ask("dlq restore billing --wait 0s --yes --all", ...project);
  } finally {
    await world.stop();
  }
  return found;
}

export async function surfaceOf(root: string) {
  const main = join(root, "dist/cli/main.js");
  const client = require(join(root, "dist/client"));
  const facts = [
    ...exported(root),
    ...argumentTypes(root),
    ...["MemoryStore", "PostgresStore", "FirestoreStore"].flatMap((name) =>
      methods(name, client[name]).filter((method) => /#(once|createTable|prune)$/.test(method)),
    ),
    ...(await components(root)),
    ...(await Promise.all([flags(main), jsonOutput(main)])).flat(),
  ];
  return [...new Set(facts)].sort();
}
