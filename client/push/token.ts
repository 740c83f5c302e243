import type { PubSub } from "@google-cloud/pubsub";
import { OAuth2Client, type Certificates } from "google-auth-library";
import { asError } from "../errors";
import { localEmulatorOf } from "../transport/connection";
import type { VerifyOptions } from "../options";
import { Refusal } from "./request";

const ISSUERS = ["https://accounts.google.com", "accounts.google.com"];
const KEYS_TIMEOUT_MS = 10_000;

/** Checks the token of a push, with Google's library. */
export class TokenCheck {
  private readonly client: OAuth2Client;
  private fetching: Promise<{ certs: Certificates }> | undefined;

  constructor(
    pubsub: PubSub,
    private readonly expected: VerifyOptions,
  ) {
    // The sandbox signs with a key of its own.
    const sandbox = localEmulatorOf(pubsub);
    const url = expected.certsUrl ?? (sandbox && `http://${sandbox}/oauth2/v1/certs`);
    this.client = new OAuth2Client({
      endpoints: url ? { oauth2FederatedSignonPemCertsUrl: url } : {},
      transporterOptions: { timeout: KEYS_TIMEOUT_MS },
    });
  }

  /** Throws a {@link Refusal} for a bad token, and another error if it cannot tell. */
  async require(authorization = ""): Promise<void> {
    const { serviceAccount, audience } = this.expected;
    const [, token] = /^Bearer (\S+)$/i.exec(authorization) ?? [];
    if (!token) throw new Refusal(401, "It has no bearer token. Set push.serviceAccount on the row.");
    const keys = await this.keys();
    const ticket = await this.client.verifySignedJwtWithCertsAsync(token, keys, audience, ISSUERS).catch((error) => {
      // The rest of the library's message quotes the token.
      const [reason] = asError(error).message.split(/[:,]| '/);
      const fix = reason === "Wrong recipient" ? " verify.audience must be the row's audience, or its endpoint." : "";
      throw new Refusal(401, `Its token is not valid: ${reason}.${fix}`);
    });
    const claims = ticket.getPayload();
    if (claims?.email?.toLowerCase() !== serviceAccount.toLowerCase() || claims.email_verified !== true) {
      throw new Refusal(403, "Its token is not that of verify.serviceAccount.");
    }
  }

  /** The library caches Google's keys, but would fetch them once for each push that finds the cache empty. */
  private async keys(): Promise<Certificates> {
    this.fetching ??= this.client.getFederatedSignonCertsAsync().finally(() => (this.fetching = undefined));
    return (await this.fetching).certs;
  }
}
