import { topicIn } from "../../model/names";
import { shortName, subscriptionPath, topicPath } from "../../model/paths";
import type { ResolvedTable } from "../../model/resolved";

/** Names reach Mermaid only inside quotes, with anything that it could read as syntax written as an entity. */
const label = (text: string): string => `"${text.replace(/[^a-z0-9 ./-]/giu, (char) => `#${char.codePointAt(0)};`)}"`;

/** A flowchart of topics, subscriptions and queues, with a box for each stack if there are several. */
export function toMermaid(stacks: readonly { readonly name: string; readonly table: ResolvedTable }[]): string {
  const lines = stacks.flatMap(({ name, table }, index) => {
    const body = draw(table, `s${index}`);
    return stacks.length > 1 ? [`subgraph s${index}[${label(name)}]`, ...body.map((line) => `  ${line}`), "end"] : body;
  });
  return ["flowchart LR", ...lines].join("\n  ");
}

function draw({ project, topics, queues, subscriptions }: ResolvedTable, prefix: string): string[] {
  const lines: string[] = [];
  const ids = new Map<string, string>();
  const node = (path: string, [open, close]: readonly [string, string]): string => {
    const drawn = ids.get(path);
    if (drawn) return drawn;
    const id = `${prefix}n${ids.size}`;
    ids.set(path, id);
    const name = path.startsWith(`projects/${project}/`) ? shortName(path) : path;
    lines.push(`${id}${open}${label(name)}${close}`);
    return id;
  };
  const topic = (name: string): string => node(topicIn(name, project), ["([", "])"]);

  for (const each of topics) topic(topicPath(each.project, each.name));
  for (const { name, topic: source, ordered, deadLetter } of subscriptions) {
    const id = node(subscriptionPath(project, name), ["[", "]"]);
    lines.push(`${topic(source)} -->${ordered ? "|ordered|" : ""} ${id}`);
    if (deadLetter) lines.push(`${id} -.->|${deadLetter.maxAttempts} attempts| ${topic(deadLetter.topic)}`);
  }
  for (const { name, drain } of queues)
    lines.push(`${topic(name)} --> ${node(subscriptionPath(project, drain), ["[(", ")]"])}`);
  return lines;
}
