"""What a failed call raises, and whether it is worth repeating."""

from __future__ import annotations

import contextlib
import json
import time
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import TypedDict

# After a longer Retry-After, a call fails at once.
LONGEST_RETRY_AFTER = 60
_PASSING = {429: "rate_limited", 502: "unavailable", 503: "unavailable", 504: "unavailable"}


class FieldError(TypedDict):
    """What is wrong with one field of a request."""

    field: str
    message: str


class ApiError(Exception):
    """A call was refused, or got no answer."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        # The HTTP status, or 0 without an answer.
        self.status = status
        # The API's stable code. The client adds connection_failed, timeout, cancelled and unexpected_response.
        self.code = code
        self.detail = detail
        # Tells a few errors from others with the same code.
        self.reason: str | None = None
        self.errors: list[FieldError] = []
        # In seconds.
        self.retry_after: float = 0
        # The key of a POST. Repeat the call under it later, and it takes effect once.
        self.idempotency_key: str | None = None

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.detail}" if self.status else f"{self.code}: {self.detail}"


def refused(status: int, headers: Message, body: bytes) -> ApiError:
    """Reads a problem document, or describes what a proxy sent in its place."""
    problem = None
    with contextlib.suppress(ValueError):
        problem = json.loads(body)
    if isinstance(problem, dict) and isinstance(problem.get("code"), str):
        error = ApiError(status, problem["code"], problem.get("detail", ""))
        error.reason, error.errors = problem.get("reason"), problem.get("errors") or []
    elif status // 100 == 3:
        error = ApiError(status, "unexpected_response", f"a redirect to {headers['Location']!r}, which is not followed")
    else:
        text = " ".join(body[:200].decode(errors="replace").split())
        error = ApiError(status, _PASSING.get(status, "unexpected_response"), f"the answer is not the API's: {text!r}")
    after = headers.get("Retry-After", "").strip()
    with contextlib.suppress(TypeError, ValueError):
        seconds = int(after) if after.isdigit() else parsedate_to_datetime(after).timestamp() - time.time()
        error.retry_after = max(0, seconds)
    return error


def retryable(error: ApiError) -> bool:
    """Tells whether the same request may soon succeed."""
    # These share their statuses with passing faults. A test event that waited would be a second test.
    if error.code in ("quota_exceeded", "delivery_unavailable") or error.reason == "tested_recently":
        return False
    return (error.status == 0 or error.status in _PASSING) and error.retry_after <= LONGEST_RETRY_AFTER
