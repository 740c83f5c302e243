export type { ClientSettings } from "../table/expand/client-settings";
export type * from "./args";
export { DeadLetterQueue } from "./dead-letter-queue";
export { Messaging, type MessagingOutputs } from "./messaging";
export { OrderedTopic } from "./ordered-topic";
export { ReliableSubscription } from "./reliable-subscription";
export type { Granted, Grantees } from "./resources/grants";
export { readStackTable } from "./stack-table";
