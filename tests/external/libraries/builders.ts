// For tests in other folders, which cannot see this folder's packages.
export { sql } from "drizzle-orm";
export { drizzle } from "drizzle-orm/node-postgres";
export { Kysely, PostgresDialect } from "kysely";
