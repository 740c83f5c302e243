import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PROJECT, type World } from "../../operations/dlq/world";

const start = () => fork(join(__dirname, "operator.js"), { execArgv: [], serialization: "advanced" });

/** Runs commands in a process of their own, and kills some of them with SIGKILL at one of their calls. */
export class Operator {
  /** The second is loaded already, to take over after a kill. */
  private processes: ChildProcess[] = [start(), start()];

  /** Resolves to undefined if the command was killed. `killAt` counts its calls that can change something. */
  async run(world: World, database: string, command: string, options: object, killAt = Infinity) {
    const [child] = this.processes;
    let calls = 0;
    const unhook = world.sandbox.faults.onCall(({ name, request }: any) => {
      const isItsOwn =
        /objects.insert|Seek|CreateSnapshot/.test(name) ||
        (/dead-sub/.test(request?.subscription ?? "") && name === "Acknowledge");
      const isResend =
        name === "Publish" &&
        request.topic.endsWith("/orders") &&
        Object.keys(request.messages[0].attributes).some((key) => key.startsWith("deliverTo_"));
      if (!(isItsOwn || isResend) || ++calls !== Math.floor(killAt)) return;
      // A fraction puts the kill a little after the call, among the command's work in the store.
      void sleep((killAt % 1) * (command === "rewind" ? 600 : 10)).then(() => isRunning && child.kill("SIGKILL"));
    });
    let isRunning = true;
    const settled = new AbortController();
    child.send({ command, project: PROJECT, emulatorHost: world.sandbox.host, database, options });
    const [result] = await Promise.race(["message", "exit"].map((event) => once(child, event, settled)));
    isRunning = false;
    settled.abort();
    unhook();
    if (!child.killed)
      return (result ?? Promise.reject(new Error("The operator's process ended"))) as { ok: boolean; outcome: any };
    this.processes = [this.processes[1], start()];
    return undefined;
  }

  stop() {
    for (const child of this.processes) child.kill("SIGKILL");
  }
}
