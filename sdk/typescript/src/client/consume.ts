import { ApiError, longestRetryAfterMs } from "./errors.js";
import type { Routes } from "./routes.gen.js";
import { type CallOptions, jitter, sleep } from "./transport.js";
import type { PulledDelivery } from "./types.gen.js";

/** It is under the idle timeout of the usual proxies. */
const pullWait = "20s";
/** Keeps an outage, or a server that does not wait, from causing a tight loop. */
const pauseMs = 1000;
/** How long handled deliveries gather before they are acknowledged. */
const ackEveryMs = 1000;
/** How long a loop that is stopping tries to acknowledge. */
const lastAckTimeoutMs = 10_000;

/** It may be async. */
export type Handler = (delivery: PulledDelivery) => unknown;

export interface ConsumeOptions {
  /** Stops the loop. */
  signal?: AbortSignal;
  /** The most deliveries that one pull takes: 10 by default. */
  max?: number;
  /** The time for handling all the deliveries of one pull: a minute by default. */
  leaseMs?: number;
  /** Is told of the failures that the loop goes on after. By default they go to the console. */
  onError?: (error: unknown) => void;
}

export async function consume(client: Routes, id: string, handle: Handler, options: ConsumeOptions): Promise<void> {
  const { signal, max = 10, leaseMs = 60_000 } = options;
  const { onError = (error: unknown): void => console.warn("postrider: consuming %s goes on after an error:", id, error) } = options;
  // These are not acknowledged yet. They are kept through an outage.
  let handled: string[] = [];

  async function ack(how: CallOptions): Promise<void> {
    if (handled.length === 0) return;
    const { ignored } = await client.ack(id, { delivery_ids: handled }, how);
    handled = [];
    if (ignored.length > 0) onError(new Error(`the lease of ${ignored.join(", ")} ended before they were acknowledged`));
  }

  /** Acknowledges the last pull's deliveries, and handles the next one's. */
  async function round(): Promise<void> {
    await ack({ signal });
    const began = performance.now();
    const { deliveries } = await client.pull(id, { max, wait: pullWait, lease: `${leaseMs}ms` }, { signal });
    if (deliveries.length === 0) await sleep(began + pauseMs - performance.now(), signal);
    // The lease is timed here, since the server's clock may differ.
    const received = performance.now();
    let acked = received;
    for (const [i, delivery] of deliveries.entries()) {
      if (signal?.aborted) return;
      if (performance.now() - received >= leaseMs) {
        onError(new Error(`the lease ended before ${deliveries.length - i} deliveries were handled; raise leaseMs or lower max`));
        return;
      }
      try {
        await handle(delivery);
        handled.push(delivery.id);
      } catch (error) {
        onError(error);
      }
      if (performance.now() - acked >= ackEveryMs) {
        // An outage must not hold up the deliveries in hand. The next round tries again, and reports it.
        await ack({ signal, retries: 0 }).catch(() => undefined);
        acked = performance.now();
      }
    }
  }

  try {
    for (;;) {
      if (signal?.aborted) return;
      try {
        await round();
      } catch (error) {
        if (signal?.aborted) return;
        if (!(error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500))) throw error;
        onError(error);
        await sleep(Math.min(error.retryAfterMs, longestRetryAfterMs) + jitter(pauseMs), signal);
      }
    }
  } finally {
    await ack({ signal: AbortSignal.timeout(lastAckTimeoutMs) }).catch(onError);
  }
}
