import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, launch, type Program } from "./process";

const VERSIONS = "/usr/lib/postgresql";
const install = "Debian's postgresql package";

/** Neither PostgreSQL nor PgBouncer runs as root. */
function ownFolder(): { cwd: string; user: { uid: number; gid: number } | undefined } {
  const cwd = mkdtempSync(join(tmpdir(), "postgres-"));
  const id = (flag: string): number => Number(execFileSync("id", [flag, "postgres"]));
  const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(cwd, user.uid, user.gid);
  return { cwd, user };
}

/** A PgBouncer in transaction mode, in front of a server of {@link startPostgres}. `settings` are lines of its file. */
export async function startPgBouncer(server: Program, settings = ""): Promise<Program & { readonly url: string }> {
  const { cwd, user } = ownFolder();
  const port = await freePort();
  const databases = `* = host=127.0.0.1 port=${server.host.split(":")[1]} user=postgres`;
  const listen = `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any`;
  writeFileSync(
    join(cwd, "config.ini"),
    `[databases]\n${databases}\n[pgbouncer]\n${listen}\npool_mode = transaction\n${settings}\n`,
  );
  const options = { cwd, ...user, ready: /process up/, install: "Debian's pgbouncer package" };
  return serverAt(port, cwd, await launch("/usr/sbin/pgbouncer", ["config.ini"], options));
}

function serverAt(port: number, folder: string, end: () => Promise<void>): Program & { readonly url: string } {
  const host = `127.0.0.1:${port}`;
  const stop = async (): Promise<void> => {
    await end();
    rmSync(folder, { recursive: true, force: true });
  };
  return { host, url: `postgres://postgres@${host}/postgres`, stop };
}

/** A new, empty PostgreSQL server. `url` is its connection string. */
export async function startPostgres(): Promise<Program & { readonly url: string }> {
  const versions = existsSync(VERSIONS) ? readdirSync(VERSIONS) : [];
  const bin = versions.map((name) => join(VERSIONS, name, "bin")).findLast((dir) => existsSync(join(dir, "initdb")));
  if (!bin) throw new Error(`Could not find postgres in ${VERSIONS}. It needs ${install}.`);

  const { cwd, user } = ownFolder();
  execFileSync(join(bin, "initdb"), ["-D", cwd, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"], {
    cwd,
    ...user,
  });

  const port = await freePort();
  const args = ["-D", cwd, "-h", "127.0.0.1", "-p", String(port), "-k", cwd, "-c", "fsync=off", "-c", "lc_messages=C"];
  const ready = /ready to accept connections/;
  return serverAt(
    port,
    cwd,
    await launch(join(bin, "postgres"), args, { cwd, ...user, ready, install, stopSignal: "SIGQUIT" }),
  );
}
