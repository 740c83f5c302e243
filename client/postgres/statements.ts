// Finds the statements in a handler's SQL that would begin or end a transaction or a savepoint.

/** Such a statement. `modes` is what follows a BEGIN, such as an isolation level. */
export type Control =
  | { readonly verb: "begin"; readonly modes: string }
  | { readonly verb: "commit" | "rollback" }
  | { readonly verb: "savepoint" | "release" | "rollbackTo"; readonly name: string }
  /** Its effect has no equal inside another transaction. */
  | { readonly verb: "other" };

const MAY_HAVE_CONTROL = /\b(begin|start|commit|end|rollback|abort|prepare|savepoint|release)\b/i;
/** A token at a time. Quotes, comments and names are matched whole, because a `;` or a `$` in one means nothing. */
const TOKEN = new RegExp(
  [
    String.raw`[eE]'[^'\\]*(?:(?:''|\\.)[^'\\]*)*'`,
    `'[^']*'`,
    `"[^"]*"`,
    String.raw`(\$(?:[A-Za-z_\P{ASCII}][\w\P{ASCII}]*)?\$).*?\1`,
    String.raw`--[^\n\r]*`,
    String.raw`/\*`,
    String.raw`[A-Za-z_\P{ASCII}][\w$\P{ASCII}]*`,
    String.raw`\S`,
  ].join("|"),
  "gsu",
);
/** No statement of control has more tokens than this. */
const LEADING_TOKENS = 16;
const BEGIN = /^(?:begin(?: work| transaction)?|start transaction)(?: (.+))?$/;
const END = /^(commit|end|rollback|abort)(?: work| transaction)?(?: and no chain)?$/;
const SAVEPOINT = /^(savepoint|release|rollback(?: work| transaction)? to)(?: savepoint)? (.+)$/;
const OTHER = /^(?:(?:commit|end|abort|rollback)\b|prepare transaction )/;

/** The same SQL, with each statement of control replaced by what `replace` returns for it, if anything. */
export function replaceControl(sql: string, replace: (control: Control) => string | undefined): string {
  if (!MAY_HAVE_CONTROL.test(sql)) return sql;
  let replaced = "";
  let start = 0;
  for (const { words, end } of statementsOf(sql)) {
    const control = controlOf(words.join(" "));
    replaced += `${(control && replace(control)) ?? sql.slice(start, end)}${sql.slice(end, end + 1)}`;
    start = end + 1;
  }
  return replaced;
}

function controlOf(words: string): Control | undefined {
  const begin = BEGIN.exec(words);
  if (begin) return { verb: "begin", modes: begin[1] ?? "" };
  const [, verb] = END.exec(words) ?? [];
  if (verb) return { verb: verb === "commit" || verb === "end" ? "commit" : "rollback" };
  const [, action, name] = SAVEPOINT.exec(words) ?? [];
  if (name) return { verb: action === "savepoint" || action === "release" ? action : "rollbackTo", name };
  return OTHER.test(words) ? { verb: "other" } : undefined;
}

/** Each statement's first tokens in lower case, and the index of its `;` or of the end. */
function* statementsOf(sql: string): Generator<{ words: string[]; end: number }> {
  const tokens = new RegExp(TOKEN);
  let words: string[] = [];
  for (let match; (match = tokens.exec(sql));) {
    const [token] = match;
    if (token === "/*") tokens.lastIndex = endOfComment(sql, tokens.lastIndex);
    else if (token === ";") {
      yield { words, end: match.index };
      words = [];
    } else if (!token.startsWith("--") && words.length < LEADING_TOKENS) words.push(token.toLowerCase());
  }
  yield { words, end: sql.length };
}

/** PostgreSQL's block comments nest. */
function endOfComment(sql: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1, mark; (mark = marks.exec(sql));) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return sql.length;
}
