// An import as a table file, with everything else that it found in comments.
import { Document, Scalar, visit } from "yaml";
import { groupBy } from "../../model/group-by";
import { printable } from "../../text/printable";
import type { Import } from ".";

const UNPRINTABLE = /(?![\n\t])[\p{C}\p{Zl}\p{Zp}]/gu;

const comment = (text: string): string => `# ${printable(text)}`.trimEnd();
const indent = (text: string): string => text.replace(/^(?=.)/gm, "  ");

export function toYaml({ project, table, remarks, leftOut, secrets }: Import): string {
  const byRow = groupBy(remarks, ({ row }) => row);
  const rows = (kind: "topics" | "subscriptions"): string[] =>
    Object.entries(table[kind] ?? {}).map(([name, row]) => {
      const said = byRow.get(`projects/${project}/${kind}/${name}`) ?? [];
      const comments = said.map(({ kind: sort, text }) => comment(sort === "caution" ? `CAUTION: ${text}` : text));
      return indent([...comments, stringify({ [name]: row })].join("\n"));
    });
  const { topics, subscriptions, adopt, ...settings } = table;
  const section = (title: string, lines: readonly string[]): string | false =>
    lines.length > 0 && [title, ...lines.map((line) => `  ${line}`)].map(comment).join("\n");

  const parts = [
    section(`The topics and subscriptions of ${project}. To adopt them:`, [
      "1. Add a channel, and run `pulumi up`. It imports what `adopt` lists, unchanged, and creates the rest:",
      "   missing queues, grants and alerts. Existing grants and alert policies stay.",
      "2. Remove `adopt`, and run `pulumi up` again. It makes the changes noted above each row.",
    ]),
    section(
      "A push URL can hold a secret, so it is not written here. Set these first:",
      secrets.map(({ command }) => command),
    ),
    section(
      "Left out, and not touched:",
      leftOut.map(({ resource, reason }) => `${resource.replace(/^projects\/[^/]+\/(\w+)s\//, "$1 ")}: ${reason}.`),
    ),
    [
      "Alerts notify nobody until there is a channel.",
      "channels:",
      "  team: { type: email, address: team@example.com }",
    ]
      .map(comment)
      .join("\n"),
    Object.keys(settings).length > 0 && stringify(settings),
    topics && `topics:\n${rows("topics").join("\n")}`,
    subscriptions && `subscriptions:\n${rows("subscriptions").join("\n\n")}`,
    stringify({ adopt }),
  ];
  return parts.filter(Boolean).join("\n\n");
}

/** Quotes whatever any YAML version would misread, since Pulumi's reader follows 1.1, and escapes what cannot be seen. */
function stringify(value: object): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (String(scalar.value).search(UNPRINTABLE) >= 0) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document
    .toString({ lineWidth: 0 })
    .replace(UNPRINTABLE, (char) => `\\U${(char.codePointAt(0) ?? 0).toString(16).padStart(8, "0")}`)
    .trimEnd();
}
