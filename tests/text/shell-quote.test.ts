import assert from "node:assert/strict";
import { printable } from "../../text/printable";
import { commandLine } from "../../text/shell-quote";
import { run } from "../support/project";

describe("a command to paste", () => {
  async function passesOn(shell: string, words: string[]) {
    const { stdout } = await run(shell, ["-c", printable(commandLine("printf", "%s|", ...words))]);
    assert.equal(stdout, `${words.join("|")}|`);
  }

  it("keeps each word as it is", () =>
    passesOn("sh", ["~name", "it's", "$(exit 1)", "`x`", "a b", "*", "", "--x=y;z", "a%b+c"]));

  it("keeps characters that cannot be shown", () =>
    passesOn("bash", ["a b\nc\n", "no\u00a0break", "👩‍💻 it's \\ $HOME!", "\u001b[2J1"]));
});
