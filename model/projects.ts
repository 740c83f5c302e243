// A project has an ID and a number. Google takes either in a path, and only the number in its agents' addresses.
import type { Json } from "./fields";
import { shortName } from "./paths";
import { TYPES } from "./read/declared";
import type { Declared } from "./topology";
import { isUnknown } from "./unknown";

/** The ID of each project whose number is known, by that number. */
export type ProjectIds = ReadonlyMap<string, string>;

export function projectIdsIn(declared: readonly Declared[]): ProjectIds {
  const pairs = declared.flatMap(({ type, inputs }) => {
    if (type === TYPES.project) return [[inputs.number, inputs.projectId]];
    const number = /^service-(\d+)@/.exec(String(inputs.email))?.[1];
    return type === TYPES.serviceIdentity ? [[number, inputs.project]] : [];
  });
  const known = pairs
    .map(([number, id]): [string, string] => [String(number), shortName(String(id))])
    .filter(([number, id]) => isProjectNumber(number) && !isProjectNumber(id) && !isUnknown(id));
  return new Map(known);
}

export function isProjectNumber(project: string): boolean {
  return /^\d+$/.test(project);
}

/** Names each project by its ID, so that two spellings of one path compare as equal. */
export function withProjectIds(declared: readonly Declared[], ids: ProjectIds): Declared[] {
  const inValue = (value: unknown): unknown => {
    if (typeof value === "string")
      return value.replace(/(?<=\bprojects\/)\d+(?=\/)/, (number) => ids.get(number) ?? number);
    if (Array.isArray(value)) return value.map(inValue);
    return typeof value === "object" && value ? inFields(value) : value;
  };
  const inFields = (fields: object): Json =>
    Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, inValue(value)]));
  return declared.map((each) => {
    const project = shortName(String(each.inputs.project));
    return { ...each, inputs: { ...inFields(each.inputs), project: ids.get(project) ?? project } };
  });
}

/** Whether a member is Pub/Sub's agent of a project. A number that nothing contradicts is taken for the project's. */
export function isAgentOf(member: string, project: string, ids: ProjectIds): boolean {
  const number = /^serviceAccount:service-(.+)@gcp-sa-pubsub\.iam\.gserviceaccount\.com$/.exec(member)?.[1];
  if (number === undefined || !isProjectNumber(number)) return isUnknown(number);
  if (isProjectNumber(project)) return number === project;
  if (ids.has(number)) return ids.get(number) === project || isUnknown(project);
  return numberIn(ids, project) === undefined;
}

export function numberIn(ids: ProjectIds, project: string): string | undefined {
  return [...ids].find(([, id]) => id === project)?.[0];
}
