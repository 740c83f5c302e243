import { defineRule } from "./support/rule";

const MULTI_REGION = /^(US|EU|ASIA|NAM4|EUR[4578]|ASIA1)$/;
const REGION =
  /^(africa|asia|australia|europe|me|northamerica|southamerica|us)-(central|(north|south)?(east|west)|north|south)\d+$/i;

export default defineRule({
  code: "unknown-location",
  severity: "warning",
  meaning: "The quarantine bucket's location is not one that this version knows.",

  *table({ quarantine }) {
    if (!quarantine || MULTI_REGION.test(quarantine.location) || REGION.test(quarantine.location)) return;
    const message = `${quarantine.location} is not a location that we know; use one such as US, EU or europe-west1`;
    yield { key: "quarantine.location", message };
  },
});
