export type { ClientSettings } from "../table/expand/client-settings";
export type * from "./args/rows";
export type * from "./args/table";
export { DeadLetterQueue, type DeadLetterQueueArgs } from "./dead-letter-queue";
export { readStackTable } from "./inputs/config";
export { Messaging, type MessagingOutputs } from "./messaging";
export { OrderedTopic, type OrderedTopicArgs } from "./ordered-topic";
export { ReliableSubscription, type ReliableSubscriptionArgs } from "./reliable-subscription";
export type { Granted, Grantees } from "./resources/grants";
