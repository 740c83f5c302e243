// The files that `init` writes, in the working directory.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { UsageError } from "../../text/errors";
import { onDisk, PROJECT_FILES } from "./folder";
import { Project } from "./stack";

const PACKAGE = "reliable-pubsub";
const ROOT = dirname(require.resolve(`${PACKAGE}/package.json`));

/** A new project has these of the package's own files, so the two cannot drift apart. */
const STACK = ["Pulumi.prod.yaml", "Pulumi.staging.yaml", "Pulumi.local.yaml", "index.ts"];
const ACTION = ".github/actions/pulumi/action.yml";
const workflows = (...names: string[]): string[] => names.map((name) => `.github/workflows/${name}.yml`);

/** The files that differ by `--example`, which takes the package's own. */
const STARTER = { folder: "templates", workflows: workflows("preview", "deploy") };
const EXAMPLE = {
  folder: ".",
  workflows: workflows("pull-request", "preview-stack", "audit", "deploy", "deploy-stack"),
};

/** What `sandbox --stack` writes. */
export const SANDBOX_OUTPUTS = "sandbox-outputs.json";

const TEST_SCRIPT = `mocha --require ts-node/register --timeout 60000 "*.test.ts" && ${PACKAGE} check --strict`;
const TEST_TOOLS = ["@types/mocha", "@types/node", "mocha", "ts-node", "typescript"];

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
export function startProject(isExample: boolean, name = basename(process.cwd()).replace(/[^\w.-]+/g, "-")): string[] {
  if (!/^[\w.-]{1,100}$/.test(name)) throw new UsageError("--name: use letters, digits and - _ .");
  const { folder } = isExample ? EXAMPLE : STARTER;
  const files = new Map([
    ["Pulumi.yaml", adapt(template("Pulumi.yaml", folder), name)],
    ...STACK.map((file) => [file, adapt(template(file), name)] as const),
    ["stack.test.ts", template("stack.test.ts", STARTER.folder)],
    ...workflowFiles(isExample),
  ]);
  files.set("tsconfig.json", asJson(TSCONFIG));
  const taken = [...files.keys()].filter((file) => existsSync(file));
  if (taken.length > 0)
    throw new UsageError(`nothing was written, because these exist: ${taken.join(", ")}; use an empty folder`);

  files.set("package.json", asJson(manifest()));
  if (!existsSync(".gitignore")) files.set(".gitignore", `node_modules/\n${SANDBOX_OUTPUTS}\n`);
  return write(files);
}

export interface Addition {
  readonly written: readonly string[];
  /** The files that exist already, and were left as they are. */
  readonly kept: readonly string[];
  readonly hadTable: boolean;
}

/** Adds the workflows to a Pulumi project, and a first table if it has none. */
export function addToProject(isExample: boolean): Addition {
  const project = new Project(onDisk("."));
  const stacks = project.stacks.map((stack) => project.stack(stack));
  const runtime = stacks[0]?.program.runtime ?? "nodejs";
  if (runtime !== "nodejs")
    throw new UsageError(
      `this project's runtime is ${runtime}, so it uses the plugin; follow ${join(ROOT, "docs/guides/other-languages.md")}`,
    );
  const hadTable = stacks.some((stack) => stack.hasTable);
  const files = workflowFiles(isExample);
  if (!hadTable) files.set(TABLE_FILE, FIRST_TABLE);
  const kept = [...files.keys()].filter((file) => existsSync(file));
  for (const file of kept) files.delete(file);
  return { written: write(files), kept, hadTable };
}

function workflowFiles(isExample: boolean): Map<string, string> {
  const { folder, workflows: files } = isExample ? EXAMPLE : STARTER;
  return new Map([[ACTION, template(ACTION)], ...files.map((file) => [file, template(file, folder)] as const)]);
}

function template(file: string, folder = "."): string {
  return readFileSync(join(ROOT, folder, file), "utf8");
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
    .replace("address: payments", "address: team")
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
  const isMissing = (name: string): boolean => !(name in { ...own.dependencies, ...own.devDependencies });
  const ours = read(join(ROOT, "package.json"));
  const versions = { ...ours.dependencies, ...ours.devDependencies };
  return {
    private: true,
    ...own,
    scripts: { start: `${PACKAGE} rehearse`, ...own.scripts, ...(!hasTest && { test: TEST_SCRIPT }) },
    dependencies: {
      ...own.dependencies,
      ...(isMissing(PACKAGE) && { [PACKAGE]: `^${ours.version}` }),
    },
    devDependencies: {
      ...own.devDependencies,
      ...Object.fromEntries(TEST_TOOLS.filter(isMissing).map((name) => [name, versions[name]])),
    },
  };
}

function asJson(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
