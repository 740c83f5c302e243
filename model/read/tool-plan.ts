// What a deployment tool says that it will do: a Pulumi preview, or a Terraform or OpenTofu plan.
import type { Declared } from "../topology";

export type Tool = "pulumi" | "terraform";

export interface ToolPlan {
  readonly tool: Tool;
  readonly before: readonly Declared[];
  readonly after: readonly Declared[];
  /** Why the tool gave up. The resources are then those that it had reached. */
  readonly failure?: string;
  /** Each completes "Not seen:". */
  readonly unseen: readonly string[];
}

const COMMANDS: Record<Tool, string> = {
  pulumi: "pulumi preview --json --show-sames --show-replacement-steps > plan.json",
  terraform: "terraform plan -out=tfplan && terraform show -json tfplan > plan.json",
};

/** A field's name as the tool's users write it. */
export function spellField(tool: Tool, field: string): string {
  return tool === "terraform" ? field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) : field;
}

/** A file that cannot be reviewed. The message never quotes it, since it may hold secrets. */
export class NotAPlan extends Error {
  constructor(cause: string, tool?: Tool) {
    const commands = tool ? [COMMANDS[tool]] : Object.values(COMMANDS);
    super(`${cause}. Make it with:${commands.map((command) => `\n  ${command}`).join("")}`);
  }
}
