import { commandLine, OUR_COMMAND } from "../../text/shell-quote";
import type { Connection } from "./connection";

/** The start of a command to paste. It repeats the variable, without which a new shell would act on Google Cloud. */
export function ourCommand({ emulatorHost }: Connection): string {
  return emulatorHost ? `PUBSUB_EMULATOR_HOST=${commandLine(emulatorHost)} ${OUR_COMMAND}` : OUR_COMMAND;
}
