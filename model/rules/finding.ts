import type { Unseen } from "../unknown";

/** Every finding's stable code, and how grave it is. An error loses messages now, or will without anyone's doing. */
export const SEVERITIES = {
  refused: "error",
  "missing-grant": "error",
  "deleted-dead-letter-topic": "error",
  "dead-letter-loop": "error",
  "no-drain": "error",
  "filtered-drain": "error",
  "deleted-topic": "error",
  "deleted-schema": "error",
  "broken-export": "error",
  "unread-backlog": "error",
  drift: "error",
  "unwatched-drain": "warning",
  "can-expire": "warning",
  "no-retry": "warning",
  "no-dead-letter": "warning",
  "schema-revisions": "warning",
  "unfinished-move": "warning",
  detached: "warning",
  orphan: "warning",
} as const;

export type Code = keyof typeof SEVERITIES;

export interface Finding {
  readonly code: Code;
  /** `unknown` means that the fault could be neither confirmed nor ruled out. */
  readonly severity: "error" | "warning" | "unknown";
  /** A full path. */
  readonly resource: string;
  readonly message: string;
  readonly fix: string;
  /** For a POSIX shell. It never deletes anything. */
  readonly command?: string;
}

export function fault(code: Code, resource: string, message: string, fix: string, command?: string): Finding {
  return { code, severity: SEVERITIES[code], resource, message, fix, command };
}

export function cannotTell(...finding: Parameters<typeof fault>): Finding {
  return { ...fault(...finding), severity: "unknown" };
}

/** A check that could not be made. */
export function unread(code: Code, resource: string, { message, fix }: Unseen): Finding {
  return cannotTell(code, resource, message, fix);
}
