import type { gaxios } from "google-auth-library";
import { Unseen } from "../../model/unknown";

/** What a call was for, so that its failure can say what to do. */
export interface Purpose {
  /** Completes "Could not ...", such as `list the subscriptions of example-prod`. */
  readonly action: string;
  /** The predefined role that allows the call, such as `roles/pubsub.viewer`. */
  readonly role: string;
}

/** A failed call to one of Google's REST APIs. */
export class GoogleError extends Unseen {
  override readonly name = "GoogleError";

  constructor(
    message: string,
    /** The HTTP status. Undefined if there was no answer. */
    status: number | undefined,
    readonly role: string,
    /** What to do about a refusal that no role would lift. */
    otherFix?: string,
  ) {
    const usual = status === 403 ? `Run the audit with ${role} there.` : "Run the audit again, or check this by hand.";
    super(message, otherFix ?? usual, status);
  }
}

/** For `.catch`: gives undefined if Google answered with one of these HTTP statuses, and rethrows anything else. */
export function tolerate(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof GoogleError && statuses.includes(error.status ?? 0)) return undefined;
    throw error;
  };
}

const LOG_IN = "Log in with `gcloud auth application-default login`.";

/** Refusals that are not about a role, by Google's reason or its words. The first match wins. */
const OTHER_FIXES: readonly (readonly [RegExp, string])[] = [
  [
    /USER_PROJECT_DENIED|serviceusage\.services\.use/,
    "The caller needs roles/serviceusage.serviceUsageConsumer on the quota project of its credentials.",
  ],
  [/quota project/i, "Name a quota project with `gcloud auth application-default set-quota-project PROJECT`."],
  [
    /SERVICE_DISABLED|accessNotConfigured|has not been used in project/,
    "Enable that API with `gcloud services enable`, in the project that the message names.",
  ],
  [/BILLING_DISABLED|billing (account|to be enabled)/i, "Enable billing for that project."],
  [
    /ACCESS_TOKEN_SCOPE_INSUFFICIENT|insufficient authentication scopes/,
    "Use credentials with the cloud-platform scope.",
  ],
  [/SECURITY_POLICY_VIOLATED|vpcServiceControls/, "Run this from inside the project's VPC Service Controls perimeter."],
];

/** The library's error is not kept as the cause, because it holds the request and its body. */
export function explainFailure(cause: unknown, { action, role }: Purpose, emulatorHost?: string): GoogleError {
  const { message, response, config } = cause as Partial<gaxios.GaxiosError<unknown>>;
  // A refusal by the token endpoint has a status too, which says nothing about the resource.
  const isLogin = !emulatorHost && (!config || /^(oauth2|sts|iamcredentials)\./.test(new URL(config.url).hostname));
  const status = isLogin ? undefined : response?.status;
  const answer = googleError(response?.data);
  const said = (answer?.message ?? message ?? "").slice(0, 500).trim();
  const otherFix =
    status === 403 ? OTHER_FIXES.find(([sign]) => sign.test(JSON.stringify(answer ?? said)))?.[1] : undefined;
  let fix = "";
  if (isLogin || status === 401) fix = LOG_IN;
  else if (status === 403) fix = otherFix ?? `The caller needs ${role}.`;
  else if (status === 404) fix = "Check the name and the project.";
  else if (status === undefined)
    fix = emulatorHost ? `Nothing answers at ${emulatorHost}; start the sandbox there.` : "Check the network.";
  return new GoogleError(`Could not ${action} (${said || `HTTP ${status}`}). ${fix}`.trim(), status, role, otherFix);
}

function googleError(body: unknown): { message?: string } | undefined {
  try {
    const json: unknown = body instanceof ArrayBuffer ? JSON.parse(Buffer.from(body).toString()) : body;
    return (json as { error?: { message?: string } } | undefined)?.error;
  } catch {
    return undefined;
  }
}
