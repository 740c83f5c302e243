import { findProject, onDisk } from "../../table/files/folder";
import { Project, type Stack } from "../../table/files/stack";
import { UsageError } from "../../text/errors";

/** The Pulumi project that the working directory is in. */
export function openProject(from = "."): { project: Project; directory: string } {
  const directory = findProject(from);
  if (!directory)
    throw new UsageError("there is no Pulumi.yaml here or above; use --cwd, or start with `reliable-pubsub init`");
  return { project: new Project(onDisk(directory)), directory };
}

/** The stack that was asked for, in any of Pulumi's spellings, or else all of them. */
export function chooseStacks(known: readonly string[], asked?: string): string[] {
  if (known.length === 0) throw new UsageError("there is no Pulumi.<stack>.yaml; create one that sets gcp:project");
  if (asked === undefined) return [...known];
  const name = asked.slice(asked.lastIndexOf("/") + 1);
  if (!known.includes(name)) throw new UsageError(`there is no stack ${name}; use one of ${known.join(", ")}`);
  return [name];
}

/** One stack. Without a name, that is prod, or else the only one. */
export function openStack(asked?: string, from = "."): { stack: Stack; directory: string } {
  const { project, directory } = openProject(from);
  const [name, second] = chooseStacks(project.stacks, asked ?? project.stacks.find((each) => each === "prod"));
  if (!name || second) throw new UsageError(`say which stack with --stack: ${project.stacks.join(", ")}`);
  return { stack: project.stack(name), directory };
}
