// `npm run screenshot`: the README's picture of the console.
import { startConsole } from "../../console";
import { startChromium } from "../programs/chromium";
import { startScene } from "./scene";

async function main(): Promise<void> {
  const [scene, browser] = await Promise.all([startScene(), startChromium()]);
  const running = await startConsole(scene.options);
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
  await page.goto(running.url);
  await page.getByRole("table").waitFor();
  await page.screenshot({ path: "docs/console.png" });
  await Promise.all([browser.close(), running.close()]);
  await scene.stop();
}

void main();
