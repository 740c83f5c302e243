import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ROOT } from "../../support/project";

const STORY = `checkout: order-1:paid committed
checkout: order-2:paid rolled back
checkout: order-3:paid committed
checkout: order-3:refunded committed
ledger: order-3:paid is dead-lettered. The body is not valid: currency: Invalid input: expected "EUR"
ledger: order-3:refunded waits behind it
Deploying a ledger that takes CHF, and running dlq replay
entry: order-1 4500 EUR
entry: order-3 900 CHF
entry: order-3 -900 CHF
`;

describe("examples/checkout", () => {
  it("books each committed order once, and a refund only after its payment", async () => {
    const options = { cwd: ROOT, env: { ...process.env, DATABASE_URL: "" } };
    const { stdout } = await promisify(execFile)("npm", ["run", "--silent", "--ignore-scripts", "example"], options);
    assert.equal(stdout, STORY);
  });
});
