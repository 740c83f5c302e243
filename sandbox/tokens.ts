/** A cursor over the tokens of a filter, for the parsers of Pub/Sub's language and of Monitoring's and Logging's. */
export class Tokens {
  private readonly tokens: string[];
  private position = 0;

  constructor(
    source: string,
    token: RegExp,
    private readonly unescape: (text: string) => string,
  ) {
    this.tokens = source.match(token) ?? [];
  }

  /** The next token, which is empty at the end. */
  peek(): string {
    return this.tokens[this.position] ?? "";
  }

  accept(token: string): boolean {
    const isNext = this.peek() === token;
    if (isNext) this.position++;
    return isNext;
  }

  expect(...tokens: string[]): void {
    for (const token of tokens) if (!this.accept(token)) throw this.expected(token || "the end");
  }

  /** Passes on what was just parsed, once the closing parenthesis follows it. */
  closing<T>(parsed: T): T {
    this.expect(")");
    return parsed;
  }

  /** Passes on what was just parsed, if nothing follows it. */
  ending<T>(parsed: T): T {
    this.expect("");
    return parsed;
  }

  /** A bare word or a quoted string. */
  text(): string {
    return /^\w/.test(this.peek()) ? this.take() : this.quoted();
  }

  quoted(): string {
    if (!/^(["']).*\1$/s.test(this.peek())) throw this.expected("a quoted string");
    return this.unescape(this.take().slice(1, -1));
  }

  private take(): string {
    const token = this.peek();
    this.position++;
    return token;
  }

  private expected(what: string): Error {
    return new Error(`expected ${what}, found ${this.peek() || "the end"}`);
  }
}
