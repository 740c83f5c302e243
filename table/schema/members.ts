import { z } from "zod";
import type { Member } from "../../model/resolved";
import { memberIn } from "../values/member";
import { firstMessage, isMap, list, orOutput, text } from "./building-blocks";

/** One entry of a map of members, on its way through a list's schema. */
class NamedMember {
  constructor(
    readonly name: string,
    readonly value: unknown,
  ) {}
}

/** A list of members, or a map from a name to a member, which may then be an Output. */
export function members(parse: (text: string) => string, description: string): z.ZodType<Member[]> {
  const nameSchema = text(parse);
  const valueSchema = orOutput(text(parse), memberIn);
  const member = z.transform((item: unknown, context): Member => {
    const name = nameSchema.safeParse(item instanceof NamedMember ? item.name : item);
    const value = item instanceof NamedMember ? valueSchema.safeParse(item.value) : name;
    if (name.success && value.success) return { name: name.data, value: value.data };
    context.addIssue(firstMessage(name.error ?? value.error));
    return z.NEVER;
  });
  const asList = (written: unknown): unknown =>
    isMap(written) ? Object.entries(written).map(([name, value]) => new NamedMember(name, value)) : written;
  return z
    .preprocess(asList, list(member.meta({ type: "string" }), description))
    .meta({ description, switchable: true, takesMap: true });
}
