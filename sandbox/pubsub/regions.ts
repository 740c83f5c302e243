import { ApiError } from "../errors";
import type { Topic } from "./protos";

const REGION = String.raw`[a-z]+(?:-[a-z]+)+\d+`;
const REGIONAL_HOST = new RegExp(
  String.raw`^(?:(${REGION})-pubsub|pubsub\.(${REGION})\.rep)\.googleapis\.com(?::\d+)?$`,
);

/** Which region a call arrives in. */
export class Regions {
  /** The region nearest to the callers. With none, they are wherever a topic wants them. */
  private nearest: string | undefined;

  moveTo(region: string | undefined): void {
    if (region !== undefined && !new RegExp(`^${REGION}$`).test(region)) {
      throw new RangeError(`"${region}" is not a region: write one such as europe-west1`);
    }
    this.nearest = region;
  }

  /** A call arrives in the region of the endpoint that `host` names, or else in the nearest. */
  demandAllowed({ name, messageStoragePolicy: policy }: Topic, host: string, { isKeyedPublish = false } = {}): void {
    if (!policy || !(isKeyedPublish || policy.enforceInTransit)) return;
    const [, locational, regional] = REGIONAL_HOST.exec(host) ?? [];
    const region = locational ?? regional ?? this.nearest;
    const allowed = policy.allowedPersistenceRegions ?? [];
    if (region === undefined || allowed.includes(region)) return;
    throw new ApiError(
      "FAILED_PRECONDITION",
      `The message storage policy of ${name} does not allow ${region}, where this call arrived. ` +
        `Use the endpoint of an allowed region, such as ${allowed[0]}-pubsub.googleapis.com.`,
    );
  }
}
