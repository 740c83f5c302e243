// A value is known, secret, or not known yet. The last two are marked text, so they survive inside other text.
const MARK = /⟨(?:not known yet|secret)[^⟩]*⟩/g;

export const SECRET = "⟨secret⟩";

/** A mark for one of several secrets that must be told apart. */
export function secretNumbered(number: number): string {
  return `⟨secret ${number}⟩`;
}

/** Two marks with the same source stand for the same value. */
export function unknownFrom(source: string): string {
  return `⟨not known yet: ${inMark(source)}⟩`;
}

/** The same mark, told apart from its like by `prefix`. */
export function markedAs(prefix: string, mark: string): string {
  const source = /^⟨not known yet: (.*)⟩$/s.exec(mark)?.[1];
  return source === undefined ? mark.replace(/⟩$/, () => ` in ${inMark(prefix)}⟩`) : unknownFrom(prefix + source);
}

const inMark = (text: string): string => text.replace(/[⟨⟩]/g, "").replaceAll("/", "∕");

/** The end of the quarantine bucket's name. */
export const RANDOM_SUFFIX = unknownFrom("a random suffix");

/** Starts the mark of a dead-letter topic that is the subscription's own topic, or text made from its ID. */
export const FROM_OWN_TOPIC = "made from its own topic, ";

/** Whether a value, or some of its text, is secret or not known yet. */
export function isUnknown(value: unknown): boolean {
  return typeof value === "string" && value.includes("⟨") && value.search(MARK) >= 0;
}

export function replaceUnknowns(text: string, standIn: (mark: string) => string): string {
  return text.replace(MARK, standIn);
}

/** Why something could not be looked at: Google refused, or a plan does not hold it. */
export class Unseen extends Error {
  constructor(
    message: string,
    /** How to find out. */
    readonly fix: string,
    /** The HTTP status of Google's refusal. */
    readonly status?: number,
  ) {
    super(message);
  }
}

export type Answer<T> = T | Unseen;

export function isUnseen(answer: unknown): answer is Unseen {
  return answer instanceof Unseen;
}

/** The marks, and the text between them. */
export function splitAtUnknowns(text: string): string[] {
  return text.split(new RegExp(`(${MARK.source})`)).filter(Boolean);
}
