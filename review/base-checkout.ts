// A git revision's files on disk, with what is installed in the working tree, so that its program can run.
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";

/** `work` gets the copy of `top`, which is removed afterwards. */
export async function withCheckout<T>(top: string, commit: string, work: (copy: string) => Promise<T>): Promise<T> {
  const scratch = mkdtempSync(join(tmpdir(), "reliable-pubsub-base-"));
  const copy = join(scratch, "tree");
  const git = (args: string[], env = {}): string =>
    execFileSync("git", args, { cwd: top, env: { ...process.env, ...env }, maxBuffer: Infinity, encoding: "utf8" });
  try {
    const ownIndex = { GIT_INDEX_FILE: join(scratch, "index") };
    git(["read-tree", commit], ownIndex);
    git(["checkout-index", "--all", `--prefix=${copy}/`], ownIndex);
    // Of the untracked files, only packages are lent. Build output would be the working tree's program.
    for (const path of git(["ls-files", "--others", "--directory", "-z"]).split("\0").filter(Boolean)) {
      const entry = path.replace(/\/$/, "");
      const isLent = basename(entry) === "node_modules" || lstatSync(join(top, entry)).isSymbolicLink();
      if (isLent && !existsSync(join(copy, entry))) link(realpathSync(top), copy, entry);
    }
    return await work(copy);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Links one entry into the copy. A workspace's own package points into the copy, or both sides would run the same code. */
function link(top: string, copy: string, entry: string): void {
  const path = join(top, entry);
  if (!existsSync(path)) return;
  if (lstatSync(path).isDirectory() && /^(node_modules$|@)/.test(basename(entry)))
    return readdirSync(path).forEach((name) => link(top, copy, join(entry, name)));
  const inside = relative(top, realpathSync(path));
  const isOwn = !inside.startsWith("..") && !isAbsolute(inside) && !inside.split(sep).includes("node_modules");
  mkdirSync(dirname(join(copy, entry)), { recursive: true });
  symlinkSync(isOwn ? join(copy, inside) : realpathSync(path), join(copy, entry), "junction");
}
