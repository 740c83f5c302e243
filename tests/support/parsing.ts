import fc from "fast-check";
import { Refusal } from "../../text/errors";
import { SEEDED } from "./table";

/** Any text gives a whole number or a refusal, and never another error. */
export function parsesOrRefuses(parse, alphabet: string) {
  const text = fc.string({ unit: fc.constantFrom(...alphabet.split("")), maxLength: 10 });
  const holds = (typed) => {
    try {
      return Number.isInteger(parse(typed)) && parse(typed) >= 0;
    } catch (error) {
      return error instanceof Refusal;
    }
  };
  fc.assert(fc.property(text, holds), { ...SEEDED, numRuns: 3000 });
}
