import { consume, type ConsumeOptions, type Handler } from "./consume.js";
import { Routes } from "./routes.gen.js";

export type { ConsumeOptions, Handler } from "./consume.js";
export { ApiError, type FieldError } from "./errors.js";
export { type JsonObject, rawJson } from "./json.js";
export type { CallOptions, ClientOptions, Settings } from "./transport.js";
export * from "./types.gen.js";

/**
 * Calls one Postrider with one key. A call is repeated after a 429, a 503 or a lost connection, under one
 * idempotency key. It fails with an ApiError.
 *
 * A field that is undefined is not sent. Bytes in place of JSON, such as an event's `data`, must be one JSON value
 * and are sent byte for byte. An integer beyond 2^53 is a bigint, in both directions.
 */
export class Client extends Routes {
  /**
   * Hands a pull subscription's deliveries to `handle`, one at a time, and acknowledges each unless it throws.
   * The others come again after their lease.
   *
   * It outlasts any outage, and rejects with an error that waiting cannot mend, such as a revoked key. When `signal`
   * aborts, it acknowledges what has been handled and resolves.
   */
  consume(id: string, handle: Handler, options: ConsumeOptions = {}): Promise<void> {
    return consume(this, id, handle, options);
  }
}
