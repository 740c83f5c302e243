// The outside programs that integration tests and benchmarks start, each on a free loopback port.
export { startActiveMq, type ActiveMq } from "./activemq";
export { startFirestoreEmulator, startPubSubEmulator } from "./emulators";
export { startPgBouncer, startPostgres } from "./postgres";
export type { Program } from "./process";
