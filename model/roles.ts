// Which of Google's roles let a member publish or ack.
import { isUnknown } from "./unknown";

export const PUBLISHER = "roles/pubsub.publisher";
export const SUBSCRIBER = "roles/pubsub.subscriber";

/** These hold both permissions. The agent's own, roles/pubsub.serviceAgent, holds neither. */
const WIDER_ROLES = ["pubsub.editor", "pubsub.admin", "editor", "owner", "writer", "admin"].map((id) => `roles/${id}`);
/** Custom roles, and those of other services' agents, may hold any permission. */
const OPAQUE_ROLE = /^(projects|organizations)\/|^roles\/(?!pubsub\.)\w+\.serviceAgent$/;

export const SET_OF_MEMBERS = /^group:|^principalSet:\/\/(cloudresourcemanager\.googleapis\.com|goog)\//;

export function includes(role: string, needed: string): boolean {
  return role === needed || WIDER_ROLES.includes(role);
}

export function mayInclude(role: string, needed: string): boolean {
  return includes(role, needed) || OPAQUE_ROLE.test(role) || isUnknown(role);
}
