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
  // Every stack asks for the same files, and a commit never changes.
  const answers = new Map<string, SpawnSyncReturns<Buffer>>();
  /** An answer that is longer than `maxBuffer` is cut short. */
  const git = (args: string[], input?: string, maxBuffer = Infinity): Buffer | undefined => {
    const question = JSON.stringify([args, input]);
    if (!answers.has(question)) answers.set(question, spawnSync("git", args, { cwd: directory, input, maxBuffer }));
    const { error, status, stdout } = answers.get(question)!;
    if (stdout?.length > maxBuffer) return stdout;
    if (error) throw new Error("git is not on PATH, and diff needs it");
    return status === 0 ? stdout : undefined;
  };
  const line = (...args: string[]): string | undefined => git(args)?.toString().trim();

  const [shallow, up = "."] = line("rev-parse", "--is-shallow-repository", "--show-cdup")?.split("\n") ?? [];
  if (!shallow) throw new UsageError("the project is not in a git repository, so there is no base to compare with");
  const commit = line("rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  if (!commit) {
    const fix =
      shallow === "true"
        ? "this clone is shallow, so fetch the base first (in GitHub Actions, set fetch-depth: 0)"
        : "check the name, or fetch it";
    throw new UsageError(`--base: git does not know ${ref}; ${fix}`);
  }
  const top = resolve(directory, up);
  const object = (from: string, path: string): string =>
    `${commit}:${relative(top, resolve(from, path)).replaceAll("\\", "/")}`;
  const list = (from: string, path: string): string[] =>
    line("ls-tree", "--full-tree", "--name-only", "-z", object(from, path))?.split("\0") ?? [];
  // A project that is new here, while one is gone elsewhere, has moved.
  const projects = PROJECT_FILES.map((file) => `:(top,glob)**/${file}`);
  const wasHere = PROJECT_FILES.some((file) => list(directory, ".").includes(file));
  const gone =
    !wasHere && line("diff", "--name-only", "--no-renames", "--diff-filter=D", "-z", commit, "--", ...projects);
  const home = gone ? resolve(top, dirname(gone.split("\0")[0]!)) : directory;
  return {
    merged: git(["merge-base", "--is-ancestor", commit, "HEAD"]) ? true : shallow === "true" ? undefined : false,
    checkOut: (work) => withCheckout(top, commit, (copy) => work(resolve(copy, relative(top, home)))),
    folder: {
      list: (path) => list(home, path),
      read(file) {
        const found = git(
          ["cat-file", "--batch", "--follow-symlinks"],
          `${object(home, file)}\n`,
          2 * LIMITS.fileBytes,
        );
        const [header, size] =
          /^\w+ blob (\d+)\n/.exec(String(found?.subarray(0, 100))) ?? refuse(`there is no file ${file} at ${ref}`);
        checkSize(file, Number(size));
        return decode(file, found!.subarray(header.length, -1));
      },
    },
  };
}
