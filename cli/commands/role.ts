import type { Command } from "@commander-js/extra-typings";
import { stringify } from "yaml";
import { readStackOrTable, requireWhole } from "../../review/program";
import { openStack } from "../../review/program/stacks";
import { STACK_FLAG } from "../flags";
import { printable } from "../../text/printable";
import { permissionsFor } from "../../table/expand/permissions";
import { isOurAddress } from "../../table/expand/rows";
import { count, note, print } from "../output";
import { whileWorking } from "../progress";

export function define(command: Command): void {
  command
    .option(STACK_FLAG, "the stack to deploy (default: prod, or the only one)")
    .addHelpText("after", "\nThen: gcloud iam roles create pubsubDeployer --project PROJECT --file role.yaml")
    .action(async (flags) => {
      const { stack, directory } = openStack(flags.stack);
      const { declared } = requireWhole(await whileWorking("running the program", readStackOrTable(stack, directory)));
      const ours = declared.filter(({ address }) => isOurAddress(address));
      const { permissions, elsewhere } = permissionsFor(ours);
      if (permissions.length === 0) throw new Error("the program declares none of this package's components");
      const description = `Deploys the Pub/Sub table of the stack ${stack.name} of ${stack.projectName}`;
      const role = { title: "Pub/Sub table deployer", description, stage: "GA", includedPermissions: permissions };
      print(stringify(role).trimEnd());
      for (const path of elsewhere) note(`If it is in another project, also grant the role on ${printable(path)}`);
      if (ours.length < declared.length)
        note(`The role leaves out the program's ${count(declared.length - ours.length, "other resource")}.`);
    });
}
