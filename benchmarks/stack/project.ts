import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";

export const ROOT = dirname(require.resolve("reliable-pubsub/package.json"));

/** Each row has its own topic, queue, publisher and subscriber, which makes 14 resources. */
function table(rows: number, ackDeadline: string): string {
  const names = Array.from({ length: rows }, (_, index) => `events-${index}`);
  return stringify({
    channels: { team: { type: "email", address: "team@example.com" } },
    topics: Object.fromEntries(names.map((name) => [name, { publishers: [`${name}-sender`] }])),
    subscriptions: Object.fromEntries(
      names.map((topic) => [`${topic}-sub`, { topic, ackDeadline, subscribers: [`${topic}-worker`] }]),
    ),
  });
}

/**
 * A git repository with our program on the built package, and an uncommitted edit to every row. Beside it are the same
 * program on the source, as in a clone, and the plain program in Pulumi's default set-up and in ours.
 */
export function writeProject(folder: string, rows: number): void {
  const read = (file: string): string => readFileSync(join(ROOT, file), "utf8");
  const plain = read("benchmarks/stack/plain-program.ts");
  const deepImports = ["monitoring", "projects", "pubsub", "storage"].map(
    (name) => `import * as ${name} from "@pulumi/gcp/${name}";`,
  );
  const compilerOptions = {
    target: "es2022",
    module: "nodenext",
    esModuleInterop: true,
    strict: true,
    skipLibCheck: true,
  };
  const files = {
    ".gitignore": "node_modules\ncomponents\nclone\n",
    "Pulumi.yaml": stringify({ name: "bench", runtime: "nodejs", main: "index.ts", config: { table: "table.yaml" } }),
    "Pulumi.prod.yaml": stringify({ config: { "gcp:project": "demo-bench" } }),
    "table.yaml": table(rows, "60s"),
    "tsconfig.json": JSON.stringify({ compilerOptions, "ts-node": JSON.parse(read("tsconfig.json"))["ts-node"] }),
    "index.ts": read("index.ts"),
    "clone/index.ts": read("index.ts"),
    "tuned.ts": plain.replace(/^import \* as gcp .*/m, deepImports.join("\n")).replaceAll(/\bgcp\./g, ""),
    "default/tsconfig.json": JSON.stringify({ compilerOptions }),
    "default/index.ts": plain,
  };
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), text);
  }
  for (const source of ["client", "components", "model", "table", "text"])
    cpSync(join(ROOT, source), join(folder, "clone", source), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");
  symlinkSync(join(ROOT, "dist/components"), join(folder, "components"), "junction");

  const git = (...args: string[]): unknown =>
    execFileSync("git", ["-c", "user.name=bench", "-c", "user.email=bench@example.com", ...args], {
      cwd: folder,
      stdio: "pipe",
    });
  git("init");
  git("add", "--all");
  git("commit", "--no-gpg-sign", "--message", "base");
  writeFileSync(join(folder, "table.yaml"), table(rows, "90s"));
}
