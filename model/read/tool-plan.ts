// What a deployment tool says that it will do: a Pulumi preview, or a Terraform or OpenTofu plan.
import type { Declared, Tool } from "../topology";

export type { Tool };

export interface ToolPlan {
  readonly tool: Tool;
  readonly before: readonly Declared[];
  readonly after: readonly Declared[];
  /** Why the tool gave up. The resources are then those that it had reached. */
  readonly failure?: string;
  /** What its configuration has and the plan does not, such as a resource's address. */
  readonly lacks?: string;
  /** The addresses of the resources that run a script, which may make what no plan shows. */
  readonly scripts: readonly string[];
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

/** Whether a script's text, which a plan may not hold, could make a subscription or a grant. */
export function mayChangePubsub(script: unknown): boolean {
  return typeof script !== "string" || /pubsub|iam|\.(sh|py)\b|⟨/i.test(script);
}
