// The page's calls to its server, typed from the server's own endpoints.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../text/errors";
import type { Api } from "../api";

/** A value after JSON, which turns each date into text. */
export type Sent<T> = T extends Date ? string : T extends object ? { readonly [K in keyof T]: Sent<T[K]> } : T;
export type Input<Name extends keyof Api> = NonNullable<Api[Name]["input"]>;
export type Output<Name extends keyof Api> = Sent<Awaited<ReturnType<Api[Name]["run"]>>>;
export type Session = Output<"session">;

// The token leaves the address at once, so that an address can be shared without it.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", `/${location.hash}`);
}

export async function call<Name extends keyof Api>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}`, "content-type": "application/json" };
  const response = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(input) }).catch(() => {
    throw new Error("The console's command is no longer running. Start it again, and open the address that it prints.");
  });
  const answer: unknown = await response.json();
  if (!response.ok) throw new Error((answer as { error: string }).error);
  return answer as Output<Name>;
}

export interface Query<Data> {
  /** The last answer. It stays while a refresh is on its way, or has failed. */
  readonly data?: Data;
  readonly error?: string;
  readonly refresh: () => void;
}

/** Asks again after `everyMs`, while the page can be seen. */
export function useQuery<Name extends keyof Api>(
  name: Name,
  input: Input<Name>,
  everyMs?: number,
): Query<Output<Name>> {
  const question = JSON.stringify([name, input]);
  const [state, setState] = useState<{ question?: string; data?: Output<Name>; error?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    const ask = async (): Promise<void> => {
      const answer = await call(name, input).then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ error: messageOf(error) }),
      );
      if (!isCurrent) return;
      setState((last) => ({ ...(last.question === question && last), ...answer, question }));
      // A hidden page gets no animation frame.
      if (everyMs) timer = window.setTimeout(() => requestAnimationFrame(() => isCurrent && void ask()), everyMs);
    };
    void ask();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [question, round, everyMs]);
  return { ...(state.question === question && state), refresh: () => setRound((last) => last + 1) };
}
