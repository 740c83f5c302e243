import { startPubSubEmulator } from "../../../scripts/programs";
import { portableTests } from "../../client/portable";
import { Rig } from "../../client/rig";

describe("the client on Google's emulator", () => {
  const rig = new Rig(startPubSubEmulator);
  portableTests(rig);
});
