import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";

import { ApiError, refused, retryable } from "./errors.js";
import { decode, encode } from "./json.js";

/** The most that the server holds a pull back. */
const longestPollMs = 30_000;

/** What a client, or one call, may set. */
export interface Settings {
  /** Where an operator's key acts. It does not give an event its audience. */
  workspace?: string;
  /** The time for each attempt: 30 seconds by default, and 30 more for a pull. */
  timeoutMs?: number;
  /** How often a call is repeated: 8 times by default. */
  retries?: number;
  /** The first wait: 250 by default. It doubles five times, and jitter takes off up to half. */
  backoffMs?: number;
}

export interface ClientOptions extends Settings {
  /** The gateway's. */
  url: string;
  key: string;
  /** Replaces the global one, for a proxy or a private certificate authority. */
  fetch?: typeof fetch;
}

export interface CallOptions extends Settings {
  /** Replaces the random key of a POST, so that it can also be repeated after a crash. */
  idempotencyKey?: string;
  /** Ends the call, with the code `cancelled`. */
  signal?: AbortSignal;
}

/** What a generated method asks for. */
export interface Call {
  method: string;
  /** It has a {name} for each of `params`. */
  path: string;
  params?: string[];
  query?: object;
  body?: object;
  longPoll?: boolean;
}

/** Turns a generated method's call into a request, and repeats it. */
export class Transport {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    if (!/^https?:\/\/[^/?#@\s]+(\/[^?#\s]*)?$/i.test(options.url)) {
      throw new TypeError("the URL must be like https://hooks.example.com, with no user or query");
    }
    if (typeof options.key !== "string") throw new TypeError("the key must be a string");
    this.#options = { ...options, url: new URL(options.url).href.replace(/\/+$/, ""), key: options.key.trim() };
  }

  /** Returns a client that has other settings. */
  withOptions(settings: Settings): this {
    return new (this.constructor as new (options: ClientOptions) => this)({ ...this.#options, ...settings });
  }

  protected async call<Answer>(call: Call, options: CallOptions = {}): Promise<Answer> {
    const own = this.#options;
    const { signal, workspace = own.workspace, timeoutMs = own.timeoutMs ?? 30_000 } = options;
    const { retries = own.retries ?? 8, backoffMs = own.backoffMs ?? 250 } = options;
    const { method, params = [] } = call;
    const url = own.url + expandPath(call.path, params) + encodeQuery(call.query ?? {});
    const body = encode(call.body);
    const idempotencyKey = method === "POST" ? options.idempotencyKey || randomUUID() : undefined;
    const headers = checkHeaders({
      Accept: "application/json",
      "User-Agent": "postrider-typescript",
      Authorization: own.key && `Bearer ${own.key}`,
      "Postrider-Workspace": workspace,
      "Idempotency-Key": idempotencyKey,
      "Content-Type": body && "application/json",
    });

    for (let retry = 0; ; retry++) {
      const outcome = await this.#attempt(url, { method, headers, body }, timeoutMs + (call.longPoll ? longestPollMs : 0), signal);
      if (!(outcome instanceof ApiError)) return outcome as Answer;
      outcome.idempotencyKey = idempotencyKey;
      if (retry >= retries || outcome.code === "cancelled" || !retryable(outcome)) throw outcome;
      await sleep(outcome.retryAfterMs + jitter(backoffMs * 2 ** Math.min(retry, 5)), signal);
    }
  }

  /** Returns the answer, or an ApiError. */
  async #attempt(url: string, request: RequestInit, timeoutMs: number, signal?: AbortSignal): Promise<unknown> {
    const attempt = new AbortController();
    const abort = (): void => attempt.abort();
    const timer = setTimeout(abort, Math.min(timeoutMs, 2 ** 31 - 1)); // a longer one would fire at once
    signal?.addEventListener("abort", abort);
    try {
      signal?.throwIfAborted();
      // Following a redirect could give the key away.
      const response = await (this.#options.fetch ?? fetch)(url, { ...request, redirect: "manual", signal: attempt.signal });
      return read(response, await response.text());
    } catch (cause) {
      if (signal?.aborted) return new ApiError(0, "cancelled", "the call was cancelled", { cause: signal.reason });
      if (attempt.signal.aborted) return new ApiError(0, "timeout", `no answer within ${timeoutMs} ms`, { cause });
      return new ApiError(0, "connection_failed", String((cause as Error).cause ?? cause), { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

function read(response: Response, body: string): unknown {
  try {
    return response.ok && body.trimStart().startsWith("{") ? decode(body) : refused(response, body);
  } catch {
    return refused(response, body);
  }
}

function expandPath(path: string, params: string[]): string {
  let next = 0;
  return path.replace(/\{\w+\}/g, (name) => {
    const param = params[next++];
    // Any of these would name another route.
    if (!param || param === "." || param === "..") throw new TypeError(`${name} cannot be ${JSON.stringify(param)}`);
    return encodeURIComponent(param);
  });
}

function encodeQuery(query: object): string {
  const pairs = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value ?? []].flat()) pairs.append(name, item instanceof Date ? item.toISOString() : String(item));
  }
  return `?${pairs}`.replace(/^\?$/, "");
}

/** Drops the empty ones. The refusal of fetch would quote the key, and pass for a lost connection. */
function checkHeaders(headers: Record<string, string | undefined>): Record<string, string> {
  const given = Object.entries(headers).filter((header): header is [string, string] => Boolean(header[1]));
  for (const [name, value] of given) {
    if (/[^ -~]/.test(value)) throw new TypeError(`the header ${name} must be printable ASCII`);
  }
  return Object.fromEntries(given);
}

export function jitter(ms: number): number {
  return ms * (1 - Math.random() / 2);
}

/** Resolves early if the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(Math.max(0, ms), undefined, { signal }).catch(() => undefined);
}

export async function* paginate<Page extends { next_offset: string | null }, Item>(
  offset: string | undefined,
  fetchPage: (offset: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
): AsyncGenerator<Item, void> {
  // A page of a search may be empty and still have a next one.
  do {
    const page = await fetchPage(offset);
    offset = page.next_offset ?? undefined;
    yield* itemsOf(page);
  } while (offset);
}
