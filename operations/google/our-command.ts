import { commandLine, OUR_COMMAND } from "../../text/shell-quote";
import type { Connection } from "./connection";

/** A command to paste, on the same project. It repeats the variable, without which a new shell would act on Google Cloud. */
export function ourCommand({ emulatorHost, project }: Connection, words: readonly string[]): string {
  const command = `${OUR_COMMAND} ${commandLine(...words, "--project", project)}`;
  return emulatorHost ? `PUBSUB_EMULATOR_HOST=${commandLine(emulatorHost)} ${command}` : command;
}
