import { z } from "zod";
import { memberIn } from "../values/member";
import { isMap, list, orOutput, text } from "./building-blocks";

/** `name` only makes the grant's URN. In a list, it is the member itself. */
export interface Member {
  readonly name: string;
  readonly value: string;
}

class Named {
  constructor(readonly entry: [string, unknown]) {}
}

/** A list of members, or a map from a name to a member, which may then be an Output. */
export function members(parse: (text: string) => string, description: string): z.ZodType<Member[]> {
  const [nameSchema, valueSchema] = [text(parse), orOutput(text(parse), memberIn)];
  const member = z.transform((item: unknown, context): Member => {
    const name = nameSchema.safeParse(item instanceof Named ? item.entry[0] : item);
    const value = item instanceof Named ? valueSchema.safeParse(item.entry[1]) : name;
    if (name.success && value.success) return { name: name.data, value: value.data };
    context.addIssue((name.error ?? value.error)!.issues[0]!.message);
    return z.NEVER;
  });
  const asList = (value: unknown): unknown =>
    isMap(value) ? Object.entries(value).map((each) => new Named(each)) : value;
  return z
    .preprocess(asList, list(member.meta({ type: "string" }), description))
    .meta({ description, switchable: true, takesMap: true });
}
