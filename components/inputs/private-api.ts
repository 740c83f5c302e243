// All that the components use of Pulumi beyond its documented API. Each use has a test, and fails clearly or safely.
import * as pulumi from "@pulumi/pulumi";

/** Pulumi hands the program its secrets decrypted, among the plain values. */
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

/** The input's value, or `otherwise` in a preview that does not know it. An alias cannot be unknown, as an Output can. */
export async function knownOr(input: pulumi.Input<string>, otherwise: string): Promise<string> {
  const sent: unknown = await pulumi.runtime.serializeProperty("alias", input, new Set());
  const value: string = pulumi.runtime.unwrapRpcSecret(sent);
  return value === pulumi.runtime.unknownValue ? otherwise : value;
}

/**
 * Pulumi formats a stack trace for every promise of every resource, which is most of a large program's time. The user's
 * transformations, which `parent` hands to its children, still run with traces.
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

/** Pulumi raises the limit again to find each resource's line, so the formatter is replaced too. */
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
