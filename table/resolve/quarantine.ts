import type { Quarantine, ResolvedQueue } from "../../model/resolved";
import { DEFAULTS } from "../defaults";
import type { Table } from "../schema";
import { written, type Scope } from "./scope";

export function resolveQuarantine(
  { quarantine }: Table,
  queues: readonly ResolvedQueue[],
  { protect, report }: Scope,
): Quarantine | undefined {
  if (quarantine === null || queues.length === 0) return undefined;
  const { bucket, location, kmsKey, retention } = written(quarantine ?? {});
  const pinned = queues.find(({ regions }) => regions.length > 0);
  if (bucket) {
    for (const [key, value] of Object.entries({ location, kmsKey, retention })) {
      if (value)
        report.error(
          ["quarantine", key],
          "the stack does not change an existing bucket; remove this, or set it to false",
        );
    }
  } else if (pinned && !location) {
    const cause = `${pinned.name} must stay in ${pinned.regions.join(", ")}`;
    report.error(
      ["quarantine", "location"],
      `missing, and the messages of ${cause}; say where their records may be stored`,
    );
  }
  const bucketLocation = (location ?? DEFAULTS.quarantineLocation).toUpperCase();
  const keyLocation = /^projects\/[^/]+\/locations\/([^/]+)\//.exec(kmsKey ?? "")?.[1];
  // Cloud KMS calls the multi-region EU `europe`.
  if (!bucket && keyLocation && keyLocation.replace(/^europe$/, "eu").toUpperCase() !== bucketLocation)
    report.error(
      ["quarantine", "kmsKey"],
      `the key is in ${keyLocation}, and Google needs it where the bucket is, in ${bucketLocation}; set location, or use another key`,
    );
  return {
    bucket,
    kmsKey,
    protect,
    location: bucketLocation,
    retention: quarantine?.retention === null ? undefined : (retention ?? DEFAULTS.quarantineRetention),
  };
}
