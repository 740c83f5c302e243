// How a consumer's errors are found in Cloud Logging.

export interface LogEntry {
  readonly timestamp: string;
  readonly textPayload?: string;
  readonly jsonPayload?: Record<string, unknown>;
  readonly protoPayload?: { status?: { message?: string } };
  readonly httpRequest?: { status?: number };
}

/** Where Cloud Run, GKE, Cloud Functions, App Engine and Error Reporting's convention put a service's name. */
const SERVICE_FIELDS = [
  ...["service_name", "worker_pool_name", "job_name", "container_name", "function_name", "module_id"].map(
    (name) => `resource.labels.${name}`,
  ),
  'labels."k8s-pod/app"',
  "jsonPayload.serviceContext.service",
];
/** Plain text that a container prints has no severity, and neither has JSON with a `level`, as from pino or winston. */
const TROUBLE = [
  "severity>=WARNING",
  'textPayload=~"(?i)error|exception|fail"',
  "jsonPayload.level=(40 OR 50 OR 60)",
  'jsonPayload.level=~"(?i)^(warn|err|fatal|crit)"',
];

/** The warnings and errors of these services, and those that mention one of `texts`. */
export function filterFor(services: readonly string[], texts: readonly string[], since: Date, until?: Date): string {
  const quoted = (all: readonly string[]): string[] => all.map((text) => JSON.stringify(text));
  const byService =
    services.length > 0 ? SERVICE_FIELDS.map((field) => `${field}=(${quoted(services).join(" OR ")})`) : [];
  return [
    `(${[...byService, ...quoted(texts)].join(" OR ")})`,
    `(${TROUBLE.join(" OR ")})`,
    `timestamp>="${since.toISOString()}"`,
    ...(until ? [`timestamp<"${until.toISOString()}"`] : []),
  ].join(" AND ");
}

export function consoleUrlOf(filter: string, project: string): string {
  // The console ends a parameter at a bare parenthesis.
  const query = encodeURIComponent(filter).replaceAll("(", "%28").replaceAll(")", "%29");
  return `https://console.cloud.google.com/logs/query;query=${query}?project=${encodeURIComponent(project)}`;
}

/** An entry's words: its message, then what the usual fields say about the error. */
export function textOf({ textPayload, jsonPayload, protoPayload, httpRequest }: LogEntry): string {
  const { message, msg, error, err, exception, stack_trace: trace } = jsonPayload ?? {};
  const said = [textPayload, message, msg, error, err, exception, trace, protoPayload?.status?.message].filter(Boolean);
  if (httpRequest?.status) said.push(`HTTP ${httpRequest.status}`);
  return (said.length > 0 ? said : [jsonPayload ?? "(no text)"]).map(asText).join(": ");
}

/** A logged error is an object, whose stack would drown its message. */
function asText(value: unknown): string {
  if (typeof value === "string") return value;
  const { code, message } = value as Record<string, unknown>;
  const words = [code, message].filter((each) => typeof each === "string");
  return words.length > 0 ? words.join(" ") : JSON.stringify(value);
}
