// Opens the store that `--store` names.
import { messageOf, UsageError } from "../../text/errors";
import { FirestoreServiceStore } from "./firestore";
import { PostgresServiceStore, type TableNames } from "./postgres";
import type { ServiceStore } from "./service-store";

const FORMS = "use postgres://USER@HOST/DATABASE, or firestore://PROJECT/DATABASE/COLLECTION";

/** No error repeats the URL as it was given, since that can hold a password. */
export async function openStore(given: string, names: TableNames = {}): Promise<ServiceStore> {
  const url = URL.parse(given.trim());
  if (!url) throw new UsageError(`--store is no URL; ${FORMS}, with any / # ? or @ of a password percent-encoded`);
  if (url.protocol === "firestore:") return openFirestore(url, names);
  if (!/^postgres(ql)?:$/.test(url.protocol)) throw new UsageError(`--store: ${FORMS}`);
  // A password with a bare / ? or # is read as a port and a path.
  if (`${url.pathname}${url.hash}`.includes("@") || /^[^=]*@/.test(url.search))
    throw new UsageError("--store has an @ after its host; percent-encode any / # ? or @ of the password");

  const { Pool } = await import("pg");
  const pool = new Pool({ connectionString: url.href });
  const store = new PostgresServiceStore(pool, withoutPassword(url), () => pool.end(), names);
  await store.client.check().catch(async (error: unknown) => {
    await store.close();
    const isMissing = messageOf(error).includes("tables are missing");
    const why =
      "it lacks the tables of this release; check the database and --store-table, or upgrade the service first";
    throw new Error(`--store ${store.address}: ${isMissing ? why : messageOf(error)}`);
  });
  return store;
}

async function openFirestore(url: URL, { storeTable, outboxTable }: TableNames): Promise<ServiceStore> {
  const [databaseId = "(default)", collection = "processedEvents", more] = url.pathname
    .split("/")
    .filter(Boolean)
    .map(decodeURIComponent);
  if (!url.hostname || more) throw new UsageError(`--store: ${FORMS}`);
  if (storeTable ?? outboxTable)
    throw new UsageError("Firestore has no tables; end --store with the collection instead");
  const { Firestore } = await import("@google-cloud/firestore").catch((cause: unknown) => {
    throw new Error("--store needs Firestore's client; run `npm install @google-cloud/firestore`", { cause });
  });
  return new FirestoreServiceStore(
    new Firestore({ projectId: url.hostname, databaseId }),
    withoutPassword(url),
    collection,
  );
}

function withoutPassword(url: URL): string {
  const shown = new URL(url);
  shown.password = "";
  for (const name of ["password", "sslpassword"]) if (shown.searchParams.has(name)) shown.searchParams.delete(name);
  return shown.href;
}
