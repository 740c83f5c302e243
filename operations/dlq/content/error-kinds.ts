// What sort of trouble an error speaks of.

export type ErrorKind = "tooLarge" | "transient" | "schema" | "staleReference" | "refused" | "unknown";

/** A number counts as an HTTP status only beside a word that says so: order 404 is not one. */
export const httpStatus = (codes: string): string =>
  String.raw`\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|code|responded(?: with)?|returned|answered|response)\W{0,3}(?:${codes})\b`;

const words = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "i");

/** The first match wins, so the narrow ones come first: "invalid: too large" is too large. */
const PATTERNS: readonly (readonly [ErrorKind, RegExp])[] = [
  [
    "tooLarge",
    words(
      "too ?(?:large|big|long)",
      "too many (?:items|rows|entries|elements|records|writes|parameters)",
      "(?:exceed\\w*|larger than|over) (?:the )?(?:max\\w*|limit|allowed)[^.]{0,30}(?:size|bytes|length|[\\d#])",
      "(?:size|memory)[^.]{0,30}exceed",
      "out ?of ?memory|\\boom",
      httpStatus("413"),
    ),
  ],
  [
    "transient",
    words(
      "timed?[ _-]?out|deadline[ _]exceeded|unavailable|temporar|try again|overloaded|bad gateway",
      "\\bE(?:CONN\\w+|PIPE|AI_AGAIN|NOTFOUND|HOSTUNREACH)\\b|socket hang up|broken pipe",
      "connection (?:\\w+ )?(?:refused|reset|closed|lost|terminated)|(?:could not|failed to|unable to) connect",
      "deadlock|could not serialize access|contention|too many (?:requests|connections|clients)",
      "rate[ _-]?limit|quota|resource[ _]exhausted",
      httpStatus("408|429|5[\\dx]{2}"),
    ),
  ],
  [
    "staleReference",
    words(
      "(?<!(?:column|field|property|relation|class|module)[^.]{0,60})(?:not[ _]?found|does not exist|no such)",
      "no longer exists|deleted|\\bstale\\b|foreign key|unknown (?:merchant|customer|account|user|order|id)\\b",
    ),
  ],
  [
    "schema",
    words(
      "pars(?:e|ing)|syntax ?error|unexpected (?:token|end|character)|(?:not valid|invalid|malformed) json|malformed",
      "schema|deseriali[sz]|unmarshal|decod(?:e|ing)|validation|invalid (?:type|value|format|input|wire)",
      "(?:missing|required|unknown|unrecognized) (?:\\w+ )?(?:field|property|key)|is required|no such field",
      "cannot read propert|type ?error|null ?pointer|key ?error|violates|(?:column|field|property)[^.]{0,60}(?:not found|not exist)",
    ),
  ],
  [
    "refused",
    words("refus|reject|declin|forbidden|unauthori[sz]ed|bad request|unprocessable", httpStatus("4[\\dx]{2}")),
  ],
];

/** An endpoint's own 4xx is a refusal, whatever words come with it, as in "HTTP 404 Not Found". */
const ENDPOINT_REFUSAL = words(httpStatus("(?!408|413|429)4[\\dx]{2}"));
const MAX_CHARACTERS = 2000;

/** A guess from the words of an error, or of its pattern. */
export function kindOf(text: string): ErrorKind {
  const start = text.slice(0, MAX_CHARACTERS);
  if (ENDPOINT_REFUSAL.test(start)) return "refused";
  return PATTERNS.find(([, pattern]) => pattern.test(start))?.[0] ?? "unknown";
}
