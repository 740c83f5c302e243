// The keys for what Pub/Sub runs or takes beyond the table's own settings.
import { z } from "zod";
import type { Json } from "../../model/fields";
import { refuse } from "../../text/errors";
import { Pending } from "../values/pending";
import { Ambiguous, flag, isMap, keys, list, scalar, section, text } from "./building-blocks";

const functionName = text((name) =>
  /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u.test(name) ? name : refuse("write a JavaScript function's name"),
);
// Not trimmed, so that an adopted transform stays as it is.
const code = scalar({ type: "string" }, (value) =>
  typeof value === "string" ? value : refuse("write JavaScript, as text"),
);

export const transforms = list(
  keys({
    function: functionName.describe("The function to call. Required."),
    code: code.describe("JavaScript that defines it."),
    file: text().describe("Instead of `code`: a file, relative to Pulumi.yaml."),
    disabled: flag("Keeps it, and does not run it.", false),
  }),
  "JavaScript that Google runs on each message, in order: a list of `{ function, file or code, disabled }`.",
);

function plain(value: unknown, context: z.RefinementCtx, path: string[]): unknown {
  if (value instanceof Pending) return value.mark(String);
  if (value instanceof Ambiguous)
    context.addIssue({
      code: "custom",
      path,
      message: `got ${value.source}, which Pulumi reads as another number or a date; put it in quotes`,
    });
  if (Array.isArray(value)) return value.map((item) => plain(item, context, path));
  if (!isMap(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, plain(each, context, [...path, key])]));
}

export const extra = section(
  z
    .unknown()
    .transform((value, context) => {
      if (!isMap(value)) context.addIssue("write a map of the provider's arguments, such as { tags: … }");
      return plain(value, context, []) as Json;
    })
    .meta({ type: "object" }),
  "The provider's own arguments, for what has no key, such as ingestion and tags.",
);
