import { type Schema, Type, types } from "avsc";

/** avsc's cursor over a buffer, which its types leave out. */
const { Tap } = require("avsc/lib/utils") as { Tap: new (bytes: Buffer) => object };

const STRING_OR_COMMENT = /("(?:[^"\\]|\\.)*")|\/\*.*?\*\/|\/\/[^\n]*/gs;

/** avsc's own long refuses what a double cannot hold exactly. Here the value is only checked. */
const anyLong = types.LongType.__with({
  fromBuffer: (bytes: Buffer) => Number(bytes.readBigInt64LE()),
  toBuffer: () => Buffer.alloc(8),
  fromJSON: (value: unknown) => value,
  toJSON: (value: unknown) => value,
  isValid: (value: number) => Number.isInteger(value) && Math.abs(value) <= 2 ** 63,
  compare: (a: number, b: number) => Math.sign(a - b),
});

function parse(json: string, reviver?: (key: string, value: unknown) => unknown): Type {
  return Type.forSchema(JSON.parse(json, reviver) as Schema, {
    wrapUnions: true,
    noAnonymousTypes: true,
    typeHook: (schema) => ((schema as { type?: unknown }).type === "long" ? anyLong : undefined),
  });
}

export class AvroDefinition {
  private readonly type: Type;
  /** A default serves a reader. A writer must give every field. */
  private readonly withoutDefaults: Type;

  constructor(text: string) {
    const json = text.replace(STRING_OR_COMMENT, "$1");
    this.type = parse(json);
    this.withoutDefaults = parse(json, (key, value) => (key === "default" ? undefined : value));
  }

  checkJson(text: string): void {
    this.withoutDefaults.isValid(this.withoutDefaults.fromString(text), {
      errorHook(path, _, type) {
        throw new Error(`${path.join(".") || "the message"} is not a valid ${type.typeName}`);
      },
    });
  }

  /** `fromBuffer` notices the end only afterwards, so a few stray bytes can have it read billions of array items. */
  checkBinary(bytes: Buffer): void {
    let position = 0;
    const tap = Object.defineProperty(new Tap(bytes), "pos", {
      get: () => position,
      set(next: number) {
        if (!(next >= position && next <= bytes.length)) throw new Error("the message ends too early");
        position = next;
      },
    });
    (this.type as Type & { _read(tap: object): unknown })._read(tap);
    if (position < bytes.length) throw new Error("the message has bytes left over");
  }

  checkCompatible(other: AvroDefinition): void {
    this.type.createResolver(other.type);
    other.type.createResolver(this.type);
  }
}
