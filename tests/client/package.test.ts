import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const own: typeof import("../../client") = require("../../client");

const node = (args: string[], cwd?: string) => execFileSync(process.execPath, args, { cwd, encoding: "utf8" }).trim();

const NEEDED = ["@google-cloud/pubsub", "@opentelemetry/api", "avsc", "google-auth-library", "protobufjs"];

describe("reliable-pubsub-client", () => {
  let service: string;
  let installed: string;

  // A service with the tarball and @google-cloud/pubsub, but no Pulumi, pg or Firestore.
  before(() => {
    service = mkdtempSync(join(tmpdir(), "service-"));
    installed = join(service, "node_modules/reliable-pubsub-client");
    mkdirSync(installed, { recursive: true });
    execFileSync("tar", ["-xzf", node(["scripts/pack-client.js", service]), "--strip-components=1", "-C", installed]);
    for (const name of [...NEEDED, "@types/node"]) {
      mkdirSync(join(service, "node_modules", name, ".."), { recursive: true });
      symlinkSync(resolve("node_modules", name), join(service, "node_modules", name), "junction");
    }
  });
  after(() => rmSync(service, { recursive: true }));

  it("loads alone, with named imports", () => {
    const names =
      "consume, relay, OrderedPublisher, PermanentError, MemoryStore, PostgresStore, FirestoreStore, PostgresOutbox, pushHandler";
    writeFileSync(
      join(service, "main.mjs"),
      `import { ${names} } from "reliable-pubsub-client"; console.log(relay.name)`,
    );
    assert.equal(node(["main.mjs"], service), "relay");
  });

  it("names no package but Google's client, those that it brings and avsc, in code or in types", () => {
    const files = readdirSync(installed, { recursive: true, encoding: "utf8" }).filter((file) => /\.[jt]s$/.test(file));
    const text = files.map((file) => readFileSync(join(installed, file), "utf8")).join("\n");
    const packages = [...text.matchAll(/(?:from |require\(|import\()"(?!\.|node:)([^"]+)"/g)].map(([, name]) => name!);
    assert.deepEqual([...new Set(packages)].sort(), NEEDED);
    const { version, dependencies, peerDependencies } = JSON.parse(
      readFileSync(join(installed, "package.json"), "utf8"),
    );
    const whole = require("../../package.json");
    assert.deepEqual([version, Object.keys(dependencies)], [whole.version, NEEDED.slice(2)]);
    // A second copy of OpenTelemetry's API would not see the service's SDK.
    assert.deepEqual(peerDependencies, { ...whole.peerDependencies, "@google-cloud/pubsub": "^5 || ^6", pg: "^8.0.3" });
    assert.equal(peerDependencies["@opentelemetry/api"], "^1.9.0");
  });

  it("has errors that the other copy recognises", () => {
    const other = require(installed);
    class Declined extends own.PermanentError {}
    assert.notEqual(other.PermanentError, own.PermanentError);
    for (const name of ["PermanentError", "OutageError", "RetryAfter"] as const) {
      assert.ok(new other[name](1) instanceof own[name] && !(new Error() instanceof own[name]), name);
    }
    assert.ok(new other.PublishError("e", "k", "e", new Error()) instanceof own.PublishError);
    assert.ok(new Declined() instanceof other.PermanentError && new Declined() instanceof Declined);
    assert.ok(
      !(new other.PermanentError() instanceof Declined) && !(new other.OutageError() instanceof own.PermanentError),
    );
  });
});
