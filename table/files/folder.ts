import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { refuse } from "../../text/errors";
import { LIMITS } from "../defaults";

/** A project's files, on disk or at a git revision. Paths are relative to Pulumi.yaml. */
export interface Folder {
  /** Throws a `Refusal` that says why, if the file cannot be read as text. */
  read(file: string): string;
  list(directory: string): string[];
}

export const PROJECT_FILES = ["Pulumi.yaml", "Pulumi.yml"];

export function onDisk(root: string): Folder {
  return {
    list: (directory) =>
      statSync(resolve(root, directory), { throwIfNoEntry: false })?.isDirectory()
        ? readdirSync(resolve(root, directory))
        : [],
    read(file) {
      const path = resolve(root, file);
      const found = statSync(path, { throwIfNoEntry: false });
      if (!found?.isFile()) refuse(`there is no file ${file}; check the path`);
      checkSize(file, found.size);
      return decode(file, readFileSync(path));
    },
  };
}

export function checkSize(file: string, bytes: number): void {
  if (bytes > LIMITS.fileBytes)
    refuse(`${file} is over the limit of 5 MB; move what rows repeat into defaults, or split the stack`);
}

export function decode(file: string, bytes: Uint8Array): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // Refused below.
  }
  return refuse(`${file} is not UTF-8 text; save it with the encoding UTF-8`);
}

/** The nearest folder with a Pulumi.yaml, looking upwards as Pulumi does. */
export function findProject(from: string): string | undefined {
  const directory = resolve(from);
  if (PROJECT_FILES.some((file) => existsSync(join(directory, file)))) return directory;
  return dirname(directory) === directory ? undefined : findProject(dirname(directory));
}
