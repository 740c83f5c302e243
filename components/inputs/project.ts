import * as pulumi from "@pulumi/pulumi";

const PROVIDER = "pulumi:providers:gcp";
const projects = new WeakMap<pulumi.Resource, string>();

// A provider gives its project back only as an Output, which is too late for names and filters.
try {
  pulumi.runtime.registerStackTransformation(({ type, resource, props }) => {
    if (type === PROVIDER && typeof props.project === "string") projects.set(resource, props.project);
    return undefined;
  });
} catch {
  // Outside a stack, as under mocks, there is no provider to learn from.
}

/** The stack's `gcp:project`, or else that of an explicit provider which was made after this package was loaded. */
export function defaultProject({ provider, providers = [], parent }: pulumi.ComponentResourceOptions = {}):
  string | undefined {
  const explicit = [provider, ...Object.values(providers), parent?.getProvider("gcp:pubsub/topic:Topic")];
  return new pulumi.Config("gcp").get("project") ?? explicit.map((each) => each && projects.get(each)).find(Boolean);
}
