// The client needs these too, and is a package that imports no other folder. So they are written there.
export { newerEdition, withKnownEdition, withNullFirst, withoutComments } from "../client/schema-text";
