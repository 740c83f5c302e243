import { alertAssumptions, deliveryAssumptions } from "./assumptions";
import { localCases, messageCases } from "./messages";
import type { Project } from "./project";
import { schemaCases, schemaCasesBeyondEmulator } from "./schemas";
import { seekCases, seekCasesBeyondEmulator } from "./seek";

/** The sandbox stands in for each of them. */
type Server = "emulator" | "google";

/** Each group of cases, with the server that it is not for. README.md says what the emulator lacks. */
const GROUPS: [title: string, declare: (project: Project) => void, notOn?: Server][] = [
  ["Resources and messages", messageCases],
  ["Exact counts, and push to loopback", localCases, "google"],
  ["Snapshots and seek", seekCases],
  ["Schemas", schemaCases],
  ["Moves and rewinds", seekCasesBeyondEmulator, "emulator"],
  ["Revisions, protobuf and transforms", schemaCasesBeyondEmulator, "emulator"],
  ["Replays and dead letters", deliveryAssumptions, "emulator"],
  ["Alerts", alertAssumptions, "emulator"],
];

export function declareContract(project: Project, server: Server) {
  beforeEach("making a topic", async () => (project.topic = await project.createTopic()));
  for (const [title, declare, notOn] of GROUPS) if (server !== notOn) describe(title, () => declare(project));
}
