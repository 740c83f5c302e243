import { execFileSync } from "node:child_process";
import { chromium, type Browser } from "playwright-core";

/** The Chromium that `CHROMIUM` names, or the one on the PATH. */
export function startChromium(): Promise<Browser> {
  const found = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium || true"]).toString().trim();
  if (!found)
    throw new Error("Could not find chromium. It needs Debian's chromium package, or CHROMIUM set to a browser.");
  return chromium.launch({ executablePath: found });
}
