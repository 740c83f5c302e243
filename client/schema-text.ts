// What Google accepts in a schema's text, and the parsers here do not. The stack checks schemas with these too.

const COMMENT_OR_STRING = /\/\*[^]*?\*\/|\/\/.*|("(?:\\.|[^\\"])*")/g;
const NEWER_EDITION = /(\bedition\s*=\s*["'])(?!2023)(20[2-9]\d)/;

export function withoutComments(definition: string): string {
  return definition.replace(COMMENT_OR_STRING, "$1");
}

/** The protobuf edition, if it is after 2023, which is the newest that protobufjs knows. */
export function newerEdition(definition: string): string | undefined {
  return NEWER_EDITION.exec(definition)?.[2];
}

export function withKnownEdition(definition: string): string {
  return definition.replace(NEWER_EDITION, "$12023");
}

/** avsc wants a default to fit a union's first branch, and `["string", "null"]` with the default null is common. */
export function withNullFirst(value: unknown): unknown {
  const field = Object(value) as Record<string, unknown>;
  const { type } = field;
  if (field.default !== null || !Array.isArray(type) || type.indexOf("null") < 1) return value;
  // Sorting keeps a second "null", which the parser must refuse.
  return { ...field, type: [...type].sort((a, b) => Number(b === "null") - Number(a === "null")) };
}
