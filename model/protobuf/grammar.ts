// protobufjs reads more than the language allows. This holds each statement to the forms that `protoc` takes.
import { refuse } from "../../text/errors";
import { checkOption, type OptionOwner } from "./options";

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const COMMENT = String.raw`//.*|/\*[^]*?\*/`;
const TOKEN = new RegExp(String.raw`${COMMENT}|${STRING}|\d[\w.]*(?:(?<=e)[+-]\d+)?|\.\d+|\w+|\S`, "gi");
const WRONG_ESCAPE = /\\(?![abfnrtv\\?'"0-7]|[xX][\da-fA-F]|u[\da-fA-F]{4}|U[\da-fA-F]{8})/;

// A statement is matched as its tokens, each followed by a space, with `"` for any string.
const NAME = String.raw`[A-Za-z_]\w* `;
const TYPE = String.raw`(?:\. )?${NAME}(?:\. ${NAME})*`;
const NUMBER = String.raw`(?:0[xX][\da-fA-F]+|\d+) `;
const OPTION = String.raw`${NAME}(?:\. ${NAME})*= (?:(?:" )+|(?:- )?[\w.+-]+ )`;
const OPTIONS = String.raw`(?:\[ ${OPTION}(?:, ${OPTION})*\] )?`;
const LABEL = "(?:optional|required|repeated) ";
const FIELD = `(?!${LABEL}|group )${TYPE}${NAME}= ${NUMBER}${OPTIONS};`;
const GROUP = String.raw`group [A-Z]\w* = ${NUMBER}${OPTIONS}\{`;
const listOf = (item: string): string => `${item}(?:, ${item})*`;
const RANGES = listOf(`(?:- )?${NUMBER}(?:to (?:(?:- )?${NUMBER}|max ))?`);
const RESERVED = `reserved (?:${RANGES}|${listOf('(?:" )+')}|${listOf(NAME)});`;
const opening = (...keywords: string[]): string => String.raw`(?:${keywords.join("|")}) ${NAME}\{`;
const EXTEND = String.raw`extend ${TYPE}\{`;
const RPC = String.raw`rpc ${NAME}\( (?:stream )?${TYPE}\) returns \( (?:stream )?${TYPE}\) [;{]`;

interface Scope {
  readonly statement: RegExp;
  /** Whose options an `option` statement sets here, and whose those in square brackets are. */
  readonly owner: OptionOwner;
  readonly inBrackets: OptionOwner;
}

function scope(owner: OptionOwner, forms: readonly string[], inBrackets: OptionOwner = "Field"): Scope {
  return { statement: new RegExp(`^(?:${[`option ${OPTION};`, ";", ...forms].join("|")})$`), owner, inBrackets };
}

const FILE = scope("File", [
  String.raw`package (?!\.)${TYPE};`,
  'import (?:weak |public )?(?:" )+;',
  opening("message", "enum", "service"),
  EXTEND,
]);
const MESSAGE = scope("Message", [
  `(?:${LABEL})?(?:${FIELD}|${GROUP})`,
  `map < ${NAME}, ${TYPE}> ${NAME}= ${NUMBER}${OPTIONS};`,
  `extensions ${RANGES}${OPTIONS};`,
  RESERVED,
  opening("message", "enum", "oneof"),
  EXTEND,
]);
/** By the keyword that opens each. Any other block is a group, which is a message. */
const SCOPES: Readonly<Record<string, Scope>> = {
  enum: scope("Enum", [`${NAME}= (?:- )?${NUMBER}${OPTIONS};`, RESERVED], "EnumValue"),
  oneof: scope("Oneof", [FIELD, GROUP]),
  extend: scope("Field", [`(?:${LABEL})?(?:${FIELD}|${GROUP})`]),
  service: scope("Service", [RPC]),
  rpc: scope("Method", []),
};

/** Returns `proto2`, `proto3` or the edition. Throws a `Refusal` that quotes the first statement that is wrong. */
export function checkGrammar(definition: string): string {
  const all = tokensOf(definition);
  const hasHeader = all[0] === "syntax" || all[0] === "edition";
  const syntax = hasHeader ? (all[2] ?? "").slice(1, -1) : "proto2";
  if (all[0] === "syntax" && !/^proto[23]$/.test(syntax)) refuse("the syntax is proto2 or proto3");

  const open = [{ scope: FILE, options: new Set<string>() }];
  let tokens: string[] = [];
  for (const token of all.slice(hasHeader ? 4 : 0)) {
    const current = open.at(-1) ?? refuse("it has a } too many");
    if (token === "}" && tokens.length === 0) {
      open.pop();
      continue;
    }
    tokens.push(token);
    if (!/^[;{}]$/.test(token)) continue;
    checkStatement(tokens, current.scope, current.options);
    if (token === "{") open.push({ scope: SCOPES[tokens[0] ?? ""] ?? MESSAGE, options: new Set() });
    tokens = [];
  }
  if (tokens.length > 0 || open.length !== 1) refuse("its last statement or block is not closed");
  return syntax;
}

function tokensOf(definition: string): string[] {
  const tokens = (definition.replace(/^\ufeff/, "").match(TOKEN) ?? []).filter((token) => !/^\/[/*]/.test(token));
  const misspelt = tokens.find((token) => isString(token) && WRONG_ESCAPE.test(token.replaceAll("\\\\", "")));
  if (misspelt) refuse(`${misspelt} has an escape that protobuf lacks`);
  return tokens;
}

const isString = (token: string): boolean => token.length > 1 && /^["']/.test(token);

/** `blockOptions` has the options that the enclosing block has set so far. */
function checkStatement(
  tokens: readonly string[],
  { statement, owner, inBrackets }: Scope,
  blockOptions: Set<string>,
): void {
  const text = tokens.join(" ");
  const shape = tokens.map((token) => (isString(token) ? '"' : token.replace('"', "?"))).join(" ");
  if (!statement.test(shape)) {
    const hint = / \( /.test(shape) ? "; a custom option needs an import, and Pub/Sub takes none" : "";
    refuse(`protoc does not take \`${text}\` there${hint}`);
  }

  const isOwn = tokens[0] === "option";
  const written = isOwn ? shape.slice("option ".length) : (/\[ (.*)\]/.exec(shape)?.[1] ?? "");
  const seen = isOwn ? blockOptions : new Set<string>();
  for (const [option] of written.matchAll(new RegExp(OPTION, "g"))) {
    const [name = "", value = ""] = option.replaceAll(" ", "").split("=");
    if (seen.has(name)) refuse(`the option ${name} is set twice`);
    seen.add(name);
    if (tokens[0] !== "extensions") checkOption(isOwn ? owner : inBrackets, name, value);
    if (name === "default") checkDefault(tokens[1] ?? "", value);
  }
}

/** The default of an enum is checked once its type is resolved. A string's `value` is its opening quote. */
function checkDefault(type: string, value: string): void {
  const forms: [types: RegExp, values: RegExp][] = [
    [/^(string|bytes)$/, /^"/],
    [/^bool$/, /^(true|false)$/],
    [/^(float|double)$/, /^-?([\d.]|(inf|nan)$)/],
    [/^(uint|fixed)(32|64)$/, /^(0x[\da-f]+|\d+)$/i],
    [/^(s?int|sfixed)(32|64)$/, /^-?(0x[\da-f]+|\d+)$/i],
  ];
  const values = forms.find(([types]) => types.test(type))?.[1] ?? /^[A-Za-z_]/;
  if (!values.test(value)) refuse(`a field of the type ${type} cannot have that default`);
}
