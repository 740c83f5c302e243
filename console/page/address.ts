// All that says what the page shows is in its address, after the #.
import { useEffect, useState } from "preact/hooks";

export type Params = Readonly<Record<string, string | undefined>>;

export interface Address {
  readonly screen: string;
  readonly params: Params;
}

export function linkTo(screen: string, params: Params = {}): string {
  const query = new URLSearchParams(
    Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1])),
  );
  return `#/${screen}${query.size > 0 ? `?${query}` : ""}`;
}

function current(): Address {
  const [, screen = "", query] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { screen, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** The link to this screen with some parameters changed. */
export function linkWith(changes: Params): string {
  const { screen, params } = current();
  return linkTo(screen, { ...params, ...changes });
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useEffect(() => addEventListener("hashchange", () => setAddress(current())), []);
  return address;
}
