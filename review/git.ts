import { spawnSync, type SpawnSyncReturns } from "node:child_process";
import { dirname, relative, resolve } from "node:path";
import { LIMITS } from "../table/defaults";
import { checkSize, decode, PROJECT_FILES, type Folder } from "../table/files/folder";
import { refuse, UsageError } from "../text/errors";
import { withCheckout } from "./base-checkout";

export interface Revision {
  readonly folder: Folder;
  /** False if the revision has commits that HEAD lacks. Undefined if a shallow clone cannot tell. */
  readonly merged: boolean | undefined;
  /** `work` gets the project's folder in a copy on disk. */
  checkOut<T>(work: (directory: string) => Promise<T>): Promise<T>;
}

/** The project in `directory` as it stood at `ref`. */
export function atRevision(directory: string, ref: string): Revision {
  const git = new Git(directory);
  const [shallow, up = "."] = git.text("rev-parse", "--is-shallow-repository", "--show-cdup")?.split("\n") ?? [];
  if (!shallow) throw new UsageError("the project is not in a git repository, so there is no base to compare with");
  const isShallow = shallow === "true";
  const commit = git.text("rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  if (!commit) {
    const fix = isShallow
      ? "this clone is shallow, so fetch the base first (in GitHub Actions, set fetch-depth: 0)"
      : "check the name, or fetch it";
    throw new UsageError(`--base: git does not know ${ref}; ${fix}`);
  }

  const top = resolve(directory, up);
  const objectAt = (path: string): string => `${commit}:${relative(top, path).replaceAll("\\", "/")}`;
  const list = (path: string): string[] =>
    git.text("ls-tree", "--full-tree", "--name-only", "-z", objectAt(path))?.split("\0") ?? [];
  // If the project is new here, and one was deleted elsewhere, then it has moved.
  const isNewHere = !PROJECT_FILES.some((file) => list(directory).includes(file));
  const anyProject = PROJECT_FILES.map((file) => `:(top,glob)**/${file}`);
  const deleted =
    isNewHere && git.text("diff", "--name-only", "--no-renames", "--diff-filter=D", "-z", commit, "--", ...anyProject);
  const home = deleted ? resolve(top, dirname(deleted.replace(/\0.*/s, ""))) : directory;

  const isAncestor = git.text("merge-base", "--is-ancestor", commit, "HEAD") !== undefined;
  return {
    merged: isShallow && !isAncestor ? undefined : isAncestor,
    checkOut: (work) => withCheckout(top, commit, (copy) => work(resolve(copy, relative(top, home)))),
    folder: {
      list: (path) => list(resolve(home, path)),
      read(file) {
        const request = `${objectAt(resolve(home, file))}\n`;
        const found = git.bytes(["cat-file", "--batch", "--follow-symlinks"], request, 2 * LIMITS.fileBytes);
        const [header, size] = /^\w+ blob (\d+)\n/.exec(String(found?.subarray(0, 100))) ?? [];
        if (!found || !header) refuse(`there is no file ${file} at ${ref}`);
        checkSize(file, Number(size));
        return decode(file, found.subarray(header.length, -1));
      },
    },
  };
}

/** Runs each command once, since every stack asks for the same files. A command that fails gives undefined. */
class Git {
  private readonly results = new Map<string, SpawnSyncReturns<Buffer>>();

  constructor(private readonly cwd: string) {}

  text(...args: string[]): string | undefined {
    return this.bytes(args)?.toString().trim();
  }

  /** Output that is longer than `maxBuffer` is cut short. */
  bytes(args: string[], input?: string, maxBuffer = Infinity): Buffer | undefined {
    const key = JSON.stringify([args, input]);
    const result = this.results.get(key) ?? spawnSync("git", args, { cwd: this.cwd, input, maxBuffer });
    this.results.set(key, result);
    if (result.stdout?.length > maxBuffer) return result.stdout;
    if (result.error) throw new Error("git is not on PATH, and diff needs it");
    return result.status === 0 ? result.stdout : undefined;
  }
}
