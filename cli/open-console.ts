import { Option } from "@commander-js/extra-typings";
import type { ConsoleOptions, RunningConsole } from "../console";
import { note } from "./output";
import { whoAmI } from "./who-am-i";

export const OPEN_FLAG = new Option("--no-open", "print the console's address, and open no browser");

export async function openConsole(options: ConsoleOptions & { readonly open: boolean }): Promise<RunningConsole> {
  const [{ startConsole }, { default: open }] = await Promise.all([import("../console/index.js"), import("open")]);
  const running = await startConsole({ ...options, by: whoAmI() });
  note(`The console is at ${running.url}`);
  note("Whoever has that address can do on this machine what you can. Ctrl+C ends it.");
  // Where there is no browser, the printed address serves.
  if (options.open) (await open(running.url)).on("error", () => {});
  return running;
}
