import { Pool } from "pg";
import { startPostgres } from "../../../scripts/programs";

/** A PostgreSQL server for the tests of the enclosing `describe`. */
export class Database {
  server!: Awaited<ReturnType<typeof startPostgres>>;
  pool!: Pool;

  constructor() {
    before(async () => {
      this.server = await startPostgres();
      this.pool = new Pool({ connectionString: this.server.url }).on("error", () => {});
    });
    after(() => this.pool.end().finally(this.server.stop));
  }
}
