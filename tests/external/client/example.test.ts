import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { example } from "../../support/manual";
import { ROOT } from "../../support/project";

describe("examples/checkout", () => {
  it("prints what the manual shows", async () => {
    const options = { cwd: ROOT, env: { ...process.env, DATABASE_URL: "" } };
    const { stdout } = await promisify(execFile)("npm", ["run", "--silent", "--ignore-scripts", "example"], options);
    assert.equal(stdout, example("checkout-output"));
  });
});
