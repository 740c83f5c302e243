// `npm run test:google -- PROJECT`: the contract suite against a real project, or against PUBSUB_EMULATOR_HOST.
import Mocha from "mocha";
import { CannotTell, Project } from "./project";
import { declareContract } from "./suite";

const USAGE =
  "Usage: npm run test:google -- PROJECT\nIt makes and removes resources there: see docs/reference/sandbox.md.";

/** Prints a line for each case, and gives how many did not hold. */
function runContract(project: Project) {
  // Each wait has a deadline of its own, and so has each call.
  const mocha = new Mocha({ timeout: 0, reporter: class {} as any });
  mocha.suite.emit("pre-require", globalThis, __filename, mocha);
  declareContract(project, "google");
  return new Promise<number>((resolve) => {
    const runner = mocha.run((failures) => {
      const held = runner.stats!.passes;
      if (!project.isStopping) console.log(`\n${held} of ${runner.total} held.`);
      resolve(Math.max(failures, runner.total - held));
    });
    runner.on("suite", ({ title }) => title && console.log(`\n${title}`));
    runner.on("pass", ({ title }) => console.log(`  held         ${title}`));
    runner.on("fail", ({ title }, error) => {
      if (project.isStopping) return;
      console.log(`  ${error instanceof CannotTell ? "CANNOT TELL" : "FAILED     "}  ${title}`);
      console.log(String(error.message).replace(/^/gm, " ".repeat(17)));
    });
    // The case at hand ends first, so that nothing is made after the clean-up has looked.
    for (const signal of ["SIGINT", "SIGTERM"]) {
      process.on(signal, () => {
        if (!project.isStopping) console.error("Stopping, to remove what was made.");
        project.isStopping = true;
        runner.abort();
      });
    }
  });
}

async function main([id = "", ...others]: string[]) {
  if (!/^[a-z][a-z\d-]{4,28}[a-z\d]$/.test(id) || others.length > 0) {
    console.error(USAGE);
    return 2;
  }
  const host = process.env.PUBSUB_EMULATOR_HOST?.trim().replace(/^http:\/\/|\/+$/g, "") || undefined;
  if (host) process.env.METADATA_SERVER_DETECTION = "none";
  const project = new Project();
  project.connect(id, host);
  console.log(`Testing ${id} on ${host ? `${host} (PUBSUB_EMULATOR_HOST), not Google Cloud` : "Google Cloud"}.`);
  // Without credentials, this fails once and clearly, before anything is made.
  await project.rest("pubsub", "GET", `v1/${project.path}/topics?pageSize=1`);
  console.log(`All that it makes starts with ${project.prefix}.`);

  const notHeld = await runContract(project);
  const left = await project.removeAll();
  console.log(left.length > 0 ? `Could not remove:\n${left.join("\n")}` : "Removed all that it made.");
  return notHeld + left.length > 0 ? 1 : 0;
}

main(process.argv.slice(2)).then(
  (code) => process.exit(code),
  (error: Error) => {
    console.error(`Cannot run the contract suite: ${error.message}`);
    process.exit(1);
  },
);
