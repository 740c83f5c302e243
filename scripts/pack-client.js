// Packs the built client as `reliable-pubsub-client`, so that a service need not install Pulumi.
// The tarball goes to the folder given as the argument, or else to the current one.
const { execSync } = require("node:child_process");
const { cpSync, mkdtempSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const path = require("node:path");

const root = path.join(__dirname, "..");
const folder = mkdtempSync(path.join(tmpdir(), "pack-client-"));
const CONTENTS = {
  "dist/client": ".",
  "client/package.json": "package.json",
  "client/README.md": "README.md",
  docs: "docs",
};
try {
  for (const [from, to] of Object.entries(CONTENTS))
    cpSync(path.join(root, from), path.join(folder, to), { recursive: true });
  const destination = path.resolve(process.argv[2] ?? ".");
  const env = { ...process.env, npm_config_pack_destination: destination };
  const [{ filename }] = JSON.parse(execSync("npm pack --json", { cwd: folder, env, encoding: "utf8" }));
  console.log(path.join(destination, filename));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
