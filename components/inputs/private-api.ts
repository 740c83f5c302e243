// The three things for which Pulumi has no public API. Each has a test, and fails clearly or safely if Pulumi changes.
import * as pulumi from "@pulumi/pulumi";

/** Pulumi hands over decrypted values, and only this tells them apart. */
export function isSecretConfig(key: string): boolean {
  const { isConfigSecret } = pulumi.runtime as { isConfigSecret?: (key: string) => boolean };
  if (isConfigSecret) return isConfigSecret(key);
  throw new pulumi.RunError(
    "this version of @pulumi/pulumi cannot say which config is secret; pass the table to Messaging instead of using readStackTable()",
  );
}

/** The name of the one resource that an Output comes from, if that can be told. */
export function sourceOf(output: unknown): string | undefined {
  const [resource, another] = (output as { resources?: () => Set<{ __name?: string }> }).resources?.() ?? [];
  return another ? undefined : resource?.__name;
}

/**
 * Pulumi formats a stack trace for every promise of every resource, which is most of a large program's time. The user's
 * transformations, which `parent` hands to its children, keep theirs.
 */
export function withoutStackTraces<T>(parent: pulumi.Resource, declare: () => T): T {
  const inherited = parent as { __transformations?: pulumi.ResourceTransformation[] };
  if (!inherited.__transformations) return declare();
  const usual = tracing();
  inherited.__transformations = inherited.__transformations.map(
    (transformation) => (args) => withTracing(usual, () => transformation(args)),
  );
  return withTracing(NO_TRACING, declare);
}

interface Tracing {
  readonly stackTraceLimit: number;
  readonly prepareStackTrace: unknown;
}

/** Pulumi lifts the limit to find each resource's line, which here would be one of ours, so the formatter goes too. */
const NO_TRACING: Tracing = { stackTraceLimit: 0, prepareStackTrace: String };

function tracing(): Tracing {
  const { stackTraceLimit, prepareStackTrace } = Error as Tracing;
  return { stackTraceLimit, prepareStackTrace };
}

function withTracing<T>(wanted: Tracing, work: () => T): T {
  const before = tracing();
  Object.assign(Error, wanted);
  try {
    return work();
  } finally {
    Object.assign(Error, before);
  }
}
