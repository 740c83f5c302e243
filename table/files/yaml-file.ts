import * as yaml from "yaml";
import type { Position } from "../../model/topology";
import { messageOf, Refusal } from "../../text/errors";
import { LIMITS } from "../defaults";
import { TableError, type Path } from "../problems";
import { Ambiguous } from "../schema/building-blocks";
import type { Folder } from "./folder";

const MAX_NESTING = 40;
/** The exact limit on rows is applied later. This one stops the parser early, and allows for its own entries. */
const MAX_ENTRIES = 2 * LIMITS.resources;

/** Plain values that Pulumi's YAML reader turns into octal numbers, other numbers, or dates. */
const ambiguous: yaml.ScalarTag = {
  tag: "!ambiguous",
  default: true,
  test: /^(?:0\d+|\d+(?:_\d+)+|\d{4}-\d\d?-\d\d?)$/,
  resolve: (source) => new Ambiguous(source),
};

/** Leftovers of pasted text. The parser would report them at another line, or with another cause. */
const PASTED: readonly [RegExp, string][] = [
  [/^```/m, "this is a Markdown fence; remove it, and the closing one"],
  [/(^ *|:)\u00a0/m, "this is a no-break space; type a plain one"],
  [/^[ \t]*\/[/*]/m, "a comment starts with #"],
];

/** A YAML or JSON file, which can say where each of its keys stands. */
export class YamlFile {
  readonly value: unknown;
  private readonly lines = new yaml.LineCounter();
  private readonly text: string;
  private readonly document: yaml.Document.Parsed;
  private readonly pairs = new Map<unknown, Map<string, yaml.Pair>>();

  constructor(
    folder: Folder,
    readonly file: string,
  ) {
    const options = { merge: true, uniqueKeys: false, logLevel: "error" } as const;
    const composer = new yaml.Composer({ ...options, customTags: (tags) => [ambiguous, ...tags] });
    this.text = this.read(folder);
    const documents = [...composer.compose(this.tokens(), true)];
    // The composer always gives one document, if only an empty one.
    const [document = documents[0]!, second] = documents.filter(
      ({ contents }) => !yaml.isScalar(contents) || contents.value !== null,
    );
    this.document = document;
    const [fault] = [...document.errors, ...document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED")];
    if (fault) this.failToParse(fault.pos[0], fault.message);
    if (second) this.fail(second.range[0], "a second YAML document starts here; remove the `---`");
    this.indexKeys(document.contents);
    try {
      this.value = document.toJS();
    } catch (error) {
      const message = messageOf(error);
      const tooMany = "aliases repeat too much; put what rows share in defaults";
      this.fail(0, message.includes("Excessive alias") ? tooMany : `not valid YAML: ${message}`);
    }
  }

  /** The deepest key on `path` that the file has, and how many of the path's steps that took. */
  locate(path: Path): { position: Position; depth: number } {
    let node: unknown = this.document.contents;
    let offset = 0;
    let depth = 0;
    for (const step of path) {
      const pair = this.find(node, String(step));
      const marker = pair?.key ?? (yaml.isSeq(node) ? node.items[Number(step)] : undefined);
      if (!yaml.isNode(marker)) break;
      node = pair?.value;
      offset = marker.range?.[0] ?? 0;
      depth++;
    }
    return { position: this.position(offset), depth };
  }

  private find(node: unknown, key: string): yaml.Pair | undefined {
    const pairs = this.pairs.get(yaml.isAlias(node) ? node.resolve(this.document) : node);
    const merged = pairs?.get("<<")?.value;
    const bases = yaml.isSeq(merged) ? merged.items : merged ? [merged] : [];
    return pairs?.get(key) ?? bases.map((base) => this.find(base, key)).find(Boolean);
  }

  private read(folder: Folder): string {
    try {
      return folder.read(this.file).replace(/\r\n?/g, "\n");
    } catch (error) {
      throw error instanceof Refusal ? TableError.at([], error.message) : error;
    }
  }

  /** Parses step by step, so that a file that is too deep or too wide is refused before it takes much memory. */
  private *tokens(): Generator<yaml.CST.Token> {
    const parser = new yaml.Parser(this.lines.addNewLine);
    this.lines.addNewLine(0);
    for (const lexeme of new yaml.Lexer().lex(this.text)) {
      for (const token of parser.next(lexeme)) {
        if (token.type === "error") this.failToParse(token.offset, token.message);
        yield token;
      }
      if (parser.stack.length > MAX_NESTING)
        this.fail(parser.offset, `nested more than ${MAX_NESTING} deep; check the brackets and indentation`);
      const wide = parser.stack.find((open) => "items" in open && open.items.length > MAX_ENTRIES);
      if (wide) this.fail(wide.offset, "more than 10,000 entries start here, which no project holds; split the table");
    }
    yield* parser.end();
  }

  /** Also finds repeated keys, for which the parser's own check takes quadratic time. */
  private indexKeys(node: unknown, anchorsAbove: readonly string[] = []): void {
    if (yaml.isAlias(node) && anchorsAbove.includes(node.source))
      this.fail(node.range?.[0] ?? 0, `the alias *${node.source} is inside its own anchor; move it out`);
    if (!yaml.isCollection(node)) return;
    const anchors = node.anchor ? [...anchorsAbove, node.anchor] : anchorsAbove;
    if (yaml.isMap(node)) this.pairs.set(node, this.pairsByKey(node));
    for (const item of node.items) this.indexKeys(yaml.isPair(item) ? item.value : item, anchors);
  }

  private pairsByKey(map: yaml.YAMLMap): Map<string, yaml.Pair> {
    const pairs = new Map<string, yaml.Pair>();
    for (const pair of map.items) {
      const { key } = pair;
      if (!yaml.isScalar(key)) this.fail(map.range?.[0] ?? 0, "a key must be plain text; put the value in quotes");
      if (key.value instanceof Ambiguous) key.value = key.source;
      const name = key.source ?? "";
      if (pairs.has(name)) this.fail(key.range?.[0] ?? 0, `${name} is written twice here; keep one`);
      pairs.set(name, pair);
    }
    return pairs;
  }

  private position(offset: number): Position {
    const { line, col } = this.lines.linePos(offset);
    return { file: this.file, line, column: col };
  }

  private failToParse(offset: number, message: string): never {
    const parsed = this.text.slice(0, offset + 1000);
    const [pattern, cause] = PASTED.find(([pasted]) => pasted.test(parsed)) ?? [];
    // The parser's message may end with text from the file, which could be a secret.
    this.fail(pattern ? parsed.search(pattern) : offset, `not valid YAML: ${cause ?? message.replace(/: .*/s, "")}`);
  }

  private fail(offset: number, message: string): never {
    throw TableError.at([], message, this.position(offset));
  }
}
