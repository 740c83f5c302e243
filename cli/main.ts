#!/usr/bin/env node
import { CommanderError } from "@commander-js/extra-typings";
import { UsageError } from "../text/errors";
import { printError } from "./output";
import { defineProgram } from "./program";

async function main(): Promise<void> {
  await defineProgram((name) => process.argv.includes(name)).parseAsync();
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander has printed the error, or the help that was asked for.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
    return;
  }
  printError(error);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}

// Against the sandbox or an emulator, Google's libraries must not go looking for a metadata server.
if (process.env.PUBSUB_EMULATOR_HOST) process.env.METADATA_SERVER_DETECTION = "none";
// A reader such as `head` may close the pipe. The command still finishes its work.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") fail(error);
});
main().catch(fail);
