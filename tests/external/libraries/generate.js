// Generates Prisma's client, with no download: it needs no engine, and its update check is off.
const { execSync } = require("node:child_process");

const env = { ...process.env, CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
execSync("npx --no -- prisma generate --no-hints --schema schema.prisma", { cwd: __dirname, env, stdio: "inherit" });
