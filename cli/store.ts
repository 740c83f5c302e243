import { Option } from "@commander-js/extra-typings";
import { openStore } from "../operations/store";
import type { ServiceStore } from "../operations/store/service-store";
import { UsageError } from "../text/errors";
import type { ValuesOf } from "./flags";
import * as values from "./values";

const VARIABLE = "RELIABLE_PUBSUB_STORE";

// `--store` has no parser, because commander would print a refused value with its password.
export const STORE_FLAGS = [
  new Option("--store <url>", "the consumers' store: a PostgreSQL URL, or firestore://PROJECT/DATABASE/COLLECTION").env(
    VARIABLE,
  ),
  new Option("--store-table <name>", "its table of records (default: processed_events)").argParser(values.text),
] as const;
export const OUTBOX_FLAG = new Option("--outbox-table <name>", "its outbox (default: outbox_events)").argParser(
  values.text,
);

type StoreFlags = ValuesOf<[...typeof STORE_FLAGS, typeof OUTBOX_FLAG]>;

export async function withStore<T>(
  flags: StoreFlags,
  work: (store: ServiceStore | undefined) => Promise<T>,
): Promise<T> {
  if (!flags.store && (flags.storeTable ?? flags.outboxTable))
    throw new UsageError(`a table needs --store, or ${VARIABLE}`);
  // An empty flag is most often an unset shell variable.
  if (flags.store === "" && process.env[VARIABLE] !== "") throw new UsageError("--store is empty");
  const store = flags.store ? await openStore(flags.store, flags) : undefined;
  return work(store).finally(() => store?.close());
}

/** The flags that name the same store in a command to paste. They never hold its password. */
export function storeWords({ store: given, storeTable }: StoreFlags, store: ServiceStore | undefined): string[] {
  const url = store && given !== process.env[VARIABLE] ? ["--store", store.address] : [];
  return [...url, ...(storeTable ? ["--store-table", storeTable] : [])];
}
