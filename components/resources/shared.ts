import type * as pubsub from "@pulumi/gcp/pubsub";
import type * as pulumi from "@pulumi/pulumi";
import type { Outputs } from "../inputs/outputs";
import type { Access } from "./access";
import type { Grants } from "./grants";

export interface DeclaredSchema {
  readonly resource: pubsub.Schema;
  readonly grants: Grants;
}

/** What the rows of one table have in common. A lone component has its own. */
export interface Shared {
  readonly access: Access;
  readonly outputs: Outputs;
  /** Notification channels' IDs, by name. */
  readonly channels: Readonly<Record<string, pulumi.Input<string>>>;
  readonly quarantineBucket?: pulumi.Input<string>;
  /** The schemas declared so far, by name, since topics may share one. */
  readonly schemas: Map<string, DeclaredSchema>;
}
