// `npm run demo`: the console on the sandbox, with an incident to fix.
import { once } from "node:events";
import { openConsole } from "../../cli/open-console";
import { note, printError } from "../../cli/output";
import { whileWorking } from "../../cli/progress";
import { startScene, TROUBLED } from "./scene";

async function main(): Promise<void> {
  const scene = await whileWorking("deploying, and playing an hour of payments", startScene());
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  const running = await openConsole({ ...scene.options, open: !process.argv.includes("--no-open") });
  note(
    `${TROUBLED} has dead letters of three causes. Two are over and can be replayed; one merchant is gone for good.`,
  );
  await stopped;
  await running.close();
  await scene.stop();
}

main().catch((error: unknown) => {
  printError(error);
  process.exit(1);
});
