import type { Connection } from "../operations/google";
import type { ServiceStore } from "../operations/store/service-store";

export interface ConsoleOptions {
  /** Default: a free one. */
  readonly port?: number;
  readonly connection: Connection;
  readonly store?: ServiceStore;
  /** The flags that name the store in a command to paste. */
  readonly storeWords?: readonly string[];
  readonly readOnly?: boolean;
  /** Who is acting, for records and leases. */
  readonly by?: string;
  /** The quiet period of a drain. */
  readonly waitMs?: number;
}
