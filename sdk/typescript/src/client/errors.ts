/** After a longer Retry-After, a call fails at once. */
export const longestRetryAfterMs = 60_000;
const passing = new Map([
  [429, "rate_limited"],
  [502, "unavailable"],
  [503, "unavailable"],
  [504, "unavailable"],
]);

/** What is wrong with one field of a request. */
export interface FieldError {
  field: string;
  message: string;
}

/** A call was refused, or got no answer. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  /** The HTTP status, or 0 without an answer. */
  readonly status: number;
  /** The API's stable code. The client adds connection_failed, timeout, cancelled and unexpected_response. */
  readonly code: string;
  readonly detail: string;
  /** Tells a few errors from others with the same code. */
  reason?: string;
  errors: FieldError[] = [];
  retryAfterMs = 0;
  /** The key of a POST. Repeat the call under it later, and it takes effect once. */
  idempotencyKey?: string;

  constructor(status: number, code: string, detail: string, options?: { cause?: unknown }) {
    super(`${status ? `${status} ` : ""}${code}: ${detail}`, options);
    this.status = status;
    this.code = code;
    this.detail = detail;
  }
}

/** Reads a problem document, or describes what a proxy sent in its place. */
export function refused({ status, headers }: Response, body: string): ApiError {
  const { code, detail = "", reason, errors = [] } = problemIn(body);
  let error: ApiError;
  if (typeof code === "string") {
    error = Object.assign(new ApiError(status, code, detail), { reason, errors });
  } else if (status >= 300 && status < 400) {
    error = new ApiError(status, "unexpected_response", `a redirect to ${JSON.stringify(headers.get("location"))}, which is not followed`);
  } else {
    const text = JSON.stringify(body.slice(0, 200).replace(/\s+/g, " "));
    error = new ApiError(status, passing.get(status) ?? "unexpected_response", `the answer is not the API's: ${text}`);
  }
  const after = headers.get("retry-after") ?? "";
  error.retryAfterMs = Math.max(0, /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now() || 0);
  return error;
}

function problemIn(body: string): Partial<ApiError> {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

/** Tells whether the same request may soon succeed. */
export function retryable({ status, code, reason, retryAfterMs }: ApiError): boolean {
  // These share their statuses with passing faults. A test event that waited would be a second test.
  if (code === "quota_exceeded" || code === "delivery_unavailable" || reason === "tested_recently") return false;
  return (status === 0 || passing.has(status)) && retryAfterMs <= longestRetryAfterMs;
}
