import type { Table } from "../postgres/schema";

/** The stored layout, which docs/reference/formats.md describes. A later release may only add columns and indexes. */
export function storeTables(name: string): Record<"records" | "keys" | "waiting", Table> {
  return {
    records: {
      name,
      definition: `(
  id text PRIMARY KEY,
  format smallint NOT NULL,
  subscription text NOT NULL,
  event_id text NOT NULL,
  processed_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL
)`,
      addedColumns: { fingerprint: "text", ending: "text", ordering_key: "text", published_at: "timestamptz" },
      indexedColumns: ["expires_at", "ordering_key"],
    },
    keys: {
      name: `${name}_keys`,
      definition: `(
  id text PRIMARY KEY,
  format smallint NOT NULL,
  subscription text NOT NULL,
  released boolean NOT NULL,
  state json NOT NULL
)`,
      addedColumns: { due_at: "timestamptz" },
      indexedColumns: ["due_at"],
    },
    waiting: {
      name: `${name}_waiting`,
      definition: `(
  key_id text NOT NULL,
  id text NOT NULL,
  position text COLLATE "C" NOT NULL,
  envelope json NOT NULL,
  data bytea NOT NULL,
  PRIMARY KEY (key_id, id),
  UNIQUE (key_id, position, id)
)`,
      addedColumns: { fingerprint: "text" },
      indexedColumns: ["id"],
    },
  };
}
