import { Messaging, readStackTable } from "./components";

// The table is in Pulumi.yaml. Each environment's project and overrides are in Pulumi.<stack>.yaml.
const messaging = new Messaging("messaging", readStackTable());

/** Each topic's full name, for the client's `OrderedPublisher`. */
export const topics = messaging.outputs.topics;
/** Each row's options for the client's `consume`, `pushHandler` and `relay`. */
export const subscriptions = messaging.outputs.subscriptions;
export const quarantineBucket = messaging.outputs.quarantineBucket;
