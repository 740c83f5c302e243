import { readPreview, type Preview } from "./pulumi";
import { readTerraformPlan } from "./terraform";
import type { TerraformPlan } from "./terraform/json";
import { NotAPlan, type ToolPlan } from "./tool-plan";

/** Tells the format from the content. Throws `NotAPlan`. */
export function readToolPlan(text: string): ToolPlan {
  const json = parse(text);
  if ("deployment" in json) throw new NotAPlan("it is a Pulumi stack's state, not a preview", "pulumi");
  if ("steps" in json || "diagnostics" in json || "changeSummary" in json) return readPreview(json as Preview);
  if ("planned_values" in json) return readTerraformPlan(json as TerraformPlan);
  if ("terraform_version" in json || "format_version" in json)
    throw new NotAPlan("it is a state, not a plan", "terraform");
  throw new NotAPlan("it is JSON, and neither a Pulumi preview nor a Terraform plan");
}

function parse(text: string): object {
  try {
    return Object(JSON.parse(text)) as object;
  } catch {
    const start = text.trimStart();
    if (start === "") throw new NotAPlan("it is empty; see whether the command that made it failed");
    if (start.startsWith('{"@level"')) throw new NotAPlan("it is the log of `plan -json`, not a plan", "terraform");
    throw new NotAPlan(
      start.startsWith("{")
        ? "it is cut short, was edited, or has other text after its JSON"
        : "it is not JSON, or has other text before it",
    );
  }
}
