import type { z } from "zod";
import { WARNING_CODES } from "../../model/judge";
import { LOOPBACK_URL, parseLabelKey, parseLabelValue } from "../../model/names";
import { refuse } from "../../text/errors";
import { byName, flag, list, option, orOutput, scalar, section, text, word } from "./building-blocks";
import { extra, transforms } from "./escapes";

const labelValue = scalar({ type: ["string", "boolean"] }, (value) =>
  typeof value === "number"
    ? refuse("put a number in quotes, since YAML reads 0123 as 83")
    : parseLabelValue(String(value)),
);

export function labels(description: string): z.ZodType<Record<string, string> | null> {
  return section(byName(orOutput(labelValue), text(parseLabelKey)), description);
}

/** The name of a config key. It is never quoted in an error, since people paste the secret itself here. */
export function secretFrom(holds: string): z.ZodType<string | null> {
  const configKey = (key: string): string =>
    /^([\w.-]+:)?[\w.-]+$/.test(key)
      ? key
      : refuse("write the name of a config key, and set it with `pulumi config set --secret`");
  return option(text(configKey, true), `The config key that holds ${holds}, read as a Pulumi secret.`);
}

/** A URL is never quoted in an error, since it can hold a token. */
export function httpsUrl({ orLoopback = false } = {}): z.ZodType<string> {
  return text((url) => {
    const hasScheme = /^https:\/\//i.test(url) || (orLoopback && LOOPBACK_URL.test(url));
    const parsed = hasScheme && !/[\s\p{C}]/u.test(url) && url.length <= 2083 ? URL.parse(url) : null;
    if (!parsed) refuse("write a URL that starts with https://, without spaces");
    return parsed.username || parsed.password
      ? refuse("the URL holds a password, which would be stored in clear")
      : url;
  }, true);
}

/** The keys that topics and subscriptions share. */
export const rowKeys = {
  transforms,
  extra,
  labels: labels("Merged over the top-level labels."),
  protect: flag("Makes Pulumi refuse to delete or replace it. Follows the top-level `protect`.", true),
  omit: flag("Leaves the row out of this stack, and so **deletes it** if it exists.", false),
  allow: list(word(WARNING_CODES), "Codes of the warnings that you accept here."),
};
