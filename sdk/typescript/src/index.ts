import { createHmac, createPublicKey, timingSafeEqual, verify } from "node:crypto";

/** A workspace's delivery contract. One that extends a built-in profile, and signs as it does, goes by that name. */
export type Profile = "standard" | "propraven" | "moxlade" | "hintadata";

/** What a request failed. The first two are mistakes in the receiver's own settings. */
export type Check = "profile" | "secret" | "header" | "signature" | "timestamp" | "body";

/** The headers of the Fetch API, or those of Node and Express. */
export type RequestHeaders = { get(name: string): string | null } | Record<string, string | string[] | undefined>;

export interface Webhook {
  /** The body as it arrived. */
  body: Uint8Array | ArrayBuffer | string;
  headers: RequestHeaders;
  /** Any one of them may have signed it. Empty ones are ignored. */
  secrets: string | undefined | readonly (string | undefined)[];
  /** "standard" by default. */
  profile?: Profile;
  /** For tests, and for requests that were stored. */
  now?: Date;
}

/** A request failed the check that `check` names. The message never holds a secret. */
export class WebhookVerificationError extends Error {
  override readonly name = "WebhookVerificationError";
  readonly check: Check;

  constructor(check: Check, reason: string) {
    super(`webhook failed its ${check} check: ${reason}`);
    this.check = check;
  }
}

const toleranceMs = 5 * 60 * 1000;
const digits = /^[0-9]{1,15}$/;

// The profiles that sign as t=<time>,v1=<hex>: their header, and their time's unit.
const stamped = new Map([
  ["propraven", { header: "x-propraven-signature", unitMs: 1 }],
  ["moxlade", { header: "x-moxlade-signature", unitMs: 1000 }],
  ["hintadata", { header: "x-webhook-signature", unitMs: 1000 }],
]);

interface Claim {
  sentMs: number;
  signedPrefix: string;
  hmacs: Buffer[];
  ed25519s: Buffer[];
}

type Key = (signed: Buffer, claim: Claim) => boolean;

/**
 * Checks a request and returns its parsed body, or throws a WebhookVerificationError.
 * JSON.parse rounds integers above 2^53; parse the body yourself if your events have them.
 */
export function verifyWebhook<Event = unknown>({ body, headers, secrets, profile = "standard", now = new Date() }: Webhook): Event {
  const scheme = stamped.get(profile);
  if (!scheme && profile !== "standard") {
    throw new WebhookVerificationError("profile", `"${profile}" is unknown; use standard, ${[...stamped.keys()].join(", ")}`);
  }
  const raw = bytesOf(body);
  const given = [secrets].flat().filter((secret): secret is string => typeof secret === "string" && secret !== "");
  if (given.length === 0) throw new WebhookVerificationError("secret", "give one as text, or a list of them");
  const keys = given.map((secret) => (scheme ? hmacKey(Buffer.from(secret)) : decodeKey(secret.trim())));
  const claim = scheme ? readStamped(headers, scheme.header, scheme.unitMs) : readStandard(headers);

  const signed = Buffer.concat([Buffer.from(claim.signedPrefix), raw]);
  if (!keys.some((key) => key(signed, claim))) {
    throw new WebhookVerificationError(
      "signature",
      "no signature matches; check the secret, and pass the raw body, not JSON that was parsed and written again",
    );
  }
  if (!(Math.abs(now.getTime() - claim.sentMs) <= toleranceMs)) {
    throw new WebhookVerificationError("timestamp", "it is more than five minutes from this clock");
  }
  try {
    return JSON.parse(raw.toString()) as Event;
  } catch (error) {
    throw new WebhookVerificationError("body", `it is genuine, but could not be parsed: ${String(error)}`);
  }
}

function bytesOf(body: unknown): Buffer {
  if (typeof body === "string") return Buffer.from(body);
  if (ArrayBuffer.isView(body)) return Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  if (body instanceof ArrayBuffer) return Buffer.from(body);
  throw new WebhookVerificationError("body", "pass the raw body as bytes or text, not parsed JSON; in Express, use express.raw()");
}

function hmacKey(key: Buffer): Key {
  return (signed, { hmacs }) => {
    const expected = createHmac("sha256", key).update(signed).digest();
    return hmacs.some((given) => given.length === expected.length && timingSafeEqual(given, expected));
  };
}

function decodeKey(secret: string): Key {
  const [, prefix, encoded = ""] = /^(whsec_|whpk_)?([A-Za-z0-9+/]+)=*$/.exec(secret) ?? [];
  const bytes = Buffer.from(encoded, "base64");
  if (bytes.length === 0 || encoded.length % 4 === 1 || (prefix === "whpk_" && bytes.length !== 32)) {
    throw new WebhookVerificationError("secret", "it must be whsec_ or whpk_, and then a key in base64; check that it was copied whole");
  }
  if (prefix !== "whpk_") return hmacKey(bytes);
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: bytes.toString("base64url") } });
  return (signed, { ed25519s }) => ed25519s.some((given) => verify(null, signed, key, given));
}

function headerOf(headers: RequestHeaders, name: string): string {
  if (typeof headers.get === "function") return headers.get(name) ?? "";
  const value: unknown = Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return [value ?? []].flat().join(" ");
}

function valuesAfter(prefix: string, parts: string[]): string[] {
  return parts.filter((part) => part.startsWith(prefix)).map((part) => part.slice(prefix.length));
}

function readStandard(headers: RequestHeaders): Claim {
  const [id, stamp = "", signatures] = ["id", "timestamp", "signature"].map((name) => headerOf(headers, `webhook-${name}`));
  if (!id || !signatures || !digits.test(stamp)) {
    throw new WebhookVerificationError("header", "webhook-id, webhook-timestamp or webhook-signature is missing or malformed");
  }
  const decoded = (version: string): Buffer[] => valuesAfter(version, signatures.split(" ")).map((text) => Buffer.from(text, "base64"));
  return { sentMs: Number(stamp) * 1000, signedPrefix: `${id}.${stamp}.`, hmacs: decoded("v1,"), ed25519s: decoded("v1a,") };
}

function readStamped(headers: RequestHeaders, header: string, unitMs: number): Claim {
  const parts = headerOf(headers, header).split(",").map((part) => part.trim());
  const stamp = valuesAfter("t=", parts).at(-1) ?? "";
  const hmacs = valuesAfter("v1=", parts).map((text) => Buffer.from(text, "hex"));
  if (hmacs.length === 0 || !digits.test(stamp)) {
    throw new WebhookVerificationError("header", `${header} is missing, or is not t=<time>,v1=<signature>`);
  }
  return { sentMs: Number(stamp) * unitMs, signedPrefix: `${stamp}.`, hmacs, ed25519s: [] };
}
