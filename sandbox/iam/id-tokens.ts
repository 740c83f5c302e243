import { generateKeyPairSync, type KeyObject, randomBytes, sign } from "node:crypto";
import { stableNumber } from "../resources";
import { Media, type Route, route } from "../server/rest";

const LIFE_SECONDS = 3600;

interface SigningKey {
  readonly kid: string;
  readonly publicKey: KeyObject;
  readonly privateKey: KeyObject;
}

let signingKey: SigningKey | undefined;

/** One key for the process, made when first needed, since that takes a moment. */
function key(): SigningKey {
  signingKey ??= { kid: randomBytes(20).toString("hex"), ...generateKeyPairSync("rsa", { modulusLength: 2048 }) };
  return signingKey;
}

/** An OpenID Connect token with the claims of Google's. `now` is on the wall clock. */
export function idToken(email: string, audience: string, now: number): string {
  const iat = Math.floor(now / 1000);
  const account = stableNumber(email);
  const header = { alg: "RS256", kid: key().kid, typ: "JWT" };
  const identity = { iss: "https://accounts.google.com", sub: account, azp: account, email, email_verified: true };
  const claims = { ...identity, aud: audience, iat, exp: iat + LIFE_SECONDS };
  const signed = [header, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${sign("sha256", Buffer.from(signed), key().privateKey).toString("base64url")}`;
}

const cacheable = (json: object): Media =>
  new Media(Buffer.from(JSON.stringify(json)), {
    "content-type": "application/json",
    "cache-control": `public, max-age=${LIFE_SECONDS}`,
  });

/** The public key, at the paths that Google's have on www.googleapis.com. */
export const keyRoutes: Route[] = [
  route("oauth2.certs.pem", "GET /oauth2/v1/certs", () =>
    cacheable({ [key().kid]: key().publicKey.export({ type: "spki", format: "pem" }) }),
  ),
  route("oauth2.certs.jwk", "GET /oauth2/v3/certs", () =>
    cacheable({ keys: [{ ...key().publicKey.export({ format: "jwk" }), kid: key().kid, alg: "RS256", use: "sig" }] }),
  ),
];
