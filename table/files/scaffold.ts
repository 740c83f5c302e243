// The files that `init` writes, in the working directory.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { UsageError } from "../../text/errors";
import { onDisk, PROJECT_FILES } from "./folder";
import { Project } from "./stack";

const PACKAGE = "reliable-pubsub";
const ROOT = dirname(require.resolve(`${PACKAGE}/package.json`));

/** The package's own stack is the template, so the two cannot drift apart. */
const STACK = ["Pulumi.yaml", "Pulumi.prod.yaml", "Pulumi.staging.yaml", "Pulumi.local.yaml", "index.ts"];
const WORKFLOWS = [
  ".github/actions/pulumi/action.yml",
  ".github/workflows/pull-request.yml",
  ".github/workflows/preview-stack.yml",
  ".github/workflows/audit.yml",
  ".github/workflows/deploy.yml",
  ".github/workflows/deploy-stack.yml",
];

export const TABLE_FILE = "pubsub.yaml";
const FIRST_TABLE = `# yaml-language-server: $schema=./node_modules/${PACKAGE}/schemas/table.json
channels:
  team: { type: email, address: team@example.com }
topics:
  orders: { publishers: [checkout] }
subscriptions:
  orders-sub: { topic: orders, subscribers: [order-worker], strictOrder: true }
`;

const TSCONFIG = {
  compilerOptions: { target: "es2023", module: "nodenext", strict: true, skipLibCheck: true },
  // Type checks at every `pulumi up` would take several times as long as the program.
  "ts-node": { transpileOnly: true },
};

interface Manifest {
  readonly version?: string;
  readonly type?: string;
  readonly scripts?: Record<string, string>;
  readonly dependencies?: Record<string, string>;
  readonly devDependencies?: Record<string, string>;
}

export function isInProject(): boolean {
  return PROJECT_FILES.some((file) => existsSync(file));
}

/** Writes a whole stack, and returns the names of its files. */
export function startProject(name = basename(process.cwd()).replace(/[^\w.-]+/g, "-")): string[] {
  if (!/^[\w.-]{1,100}$/.test(name)) throw new UsageError("--name: use letters, digits and - _ .");
  const files = new Map([...STACK, ...WORKFLOWS].map((file) => [file, adapt(template(file), name)]));
  files.set("tsconfig.json", asJson(TSCONFIG));
  const taken = [...files.keys()].filter((file) => existsSync(file));
  if (taken.length > 0)
    throw new UsageError(`nothing was written, because these exist: ${taken.join(", ")}; use an empty folder`);

  files.set("package.json", asJson(manifest()));
  if (!existsSync(".gitignore")) files.set(".gitignore", "node_modules/\n");
  return write(files);
}

export interface Addition {
  readonly written: readonly string[];
  /** The files that exist already, and were left as they are. */
  readonly kept: readonly string[];
  readonly hadTable: boolean;
}

/** Adds the workflows to a Pulumi project, and a first table if it has none. */
export function addToProject(): Addition {
  const project = new Project(onDisk("."));
  const stacks = project.stacks.map((stack) => project.stack(stack));
  const runtime = stacks[0]?.program.runtime ?? "nodejs";
  if (runtime !== "nodejs")
    throw new UsageError(`this project's runtime is ${runtime}, and the components need nodejs; use an empty folder`);
  const hadTable = stacks.some((stack) => stack.hasTable);
  const files = new Map(WORKFLOWS.map((file) => [file, template(file)]));
  if (!hadTable) files.set(TABLE_FILE, FIRST_TABLE);
  const kept = [...files.keys()].filter((file) => existsSync(file));
  for (const file of kept) files.delete(file);
  return { written: write(files), kept, hadTable };
}

function template(file: string): string {
  return readFileSync(join(ROOT, file), "utf8");
}

function write(files: ReadonlyMap<string, string>): string[] {
  for (const [file, text] of files) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
  return [...files.keys()];
}

function adapt(text: string, name: string): string {
  return text
    .replace(`name: ${PACKAGE}\n`, `name: "${name}"\n`)
    .replace(`${PACKAGE}:overrides`, `${name}:overrides`)
    .replace("$schema=./", `$schema=./node_modules/${PACKAGE}/`)
    .replace('"./components"', `"${PACKAGE}"`)
    .replace(SUBSCRIPTION_ROW, withBackstop);
}

/** A row of the template's `subscriptions`, from its `topic` to its last line. */
const SUBSCRIPTION_ROW = /^( +)topic: .*\n(?:\1.*\n)*/gm;

/** The template's own rows keep the policy that they were deployed with. A new project starts with the safer one. */
function withBackstop(row: string, indent: string): string {
  return row.includes("ordered: false") ? row : `${row}${indent}strictOrder: true\n`;
}

/** Keeps the package.json that installing the package made, and adds what is missing. */
function manifest(): object {
  // TextDecoder drops a byte order mark, which npm accepts.
  const read = (file: string): Manifest => JSON.parse(new TextDecoder().decode(readFileSync(file)));
  const own = existsSync("package.json") ? read("package.json") : {};
  if (own.type === "module")
    throw new UsageError('the stack is CommonJS; remove "type": "module" from package.json, or use another folder');
  const hasTest = own.scripts?.test && !own.scripts.test.includes("no test specified");
  const listed = PACKAGE in { ...own.dependencies, ...own.devDependencies };
  return {
    private: true,
    ...own,
    scripts: { start: `${PACKAGE} rehearse`, ...own.scripts, ...(!hasTest && { test: `${PACKAGE} check --strict` }) },
    dependencies: {
      ...own.dependencies,
      ...(!listed && { [PACKAGE]: `^${read(join(ROOT, "package.json")).version}` }),
    },
  };
}

function asJson(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
