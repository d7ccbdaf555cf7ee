"""Turns a generated method's call into a request, and repeats it."""

from __future__ import annotations

import contextlib
import copy
import itertools
import random
import re
import ssl
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from email.message import Message
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

from ._connections import Connections
from ._errors import ApiError, refused, retryable
from ._json import UNSET, Unset, as_text, decode, encode

_Answer = TypeVar("_Answer")
_Self = TypeVar("_Self", bound="Transport")

# The most seconds that the server holds a pull back.
_LONGEST_POLL = 30


class Transport:
    def __init__(
        self,
        url: str,
        key: str,
        *,
        workspace: str | None = None,
        timeout: float = 30,
        retries: int = 8,
        backoff: float = 0.25,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """
        :param url: The gateway's.
        :param workspace: Where an operator's key acts. It does not give an event its audience.
        :param timeout: The seconds for each attempt. A pull has 30 more.
        :param retries: How often a call is repeated.
        :param backoff: The first wait, in seconds. It doubles five times, and jitter takes off up to half.
        """
        self._connections = Connections(url, ssl_context)
        self._key = key.strip()
        self._workspace, self._timeout, self._retries, self._backoff = workspace, timeout, retries, backoff
        self._cancel: threading.Event | None = None

    def with_options(
        self: _Self,
        *,
        workspace: str | Unset | None = UNSET,
        timeout: float | Unset = UNSET,
        retries: int | Unset = UNSET,
        backoff: float | Unset = UNSET,
        cancel: threading.Event | Unset | None = UNSET,
    ) -> _Self:
        """Returns a client that has other settings, and shares this one's connections.

        :param cancel: Setting it ends the client's calls, with the code `cancelled`.
        """
        client = copy.copy(self)
        given = {"_workspace": workspace, "_timeout": timeout, "_retries": retries, "_backoff": backoff}
        vars(client).update({name: value for name, value in {**given, "_cancel": cancel}.items() if value is not UNSET})
        return client

    def close(self) -> None:
        """Closes the idle connections."""
        self._connections.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(
        self,
        _answer: type[_Answer],
        method: str,
        path: str,
        *params: str,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
        idempotency_key: str | None = None,
        long_poll: bool = False,
    ) -> _Answer:
        """`path` has a {name} for each of `params`."""
        target = _expand_path(path, params) + _encode_query(query or {})
        # A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape.
        content = None if body is None else encode(body).encode(errors="backslashreplace")
        key = (idempotency_key or str(uuid.uuid4())) if method == "POST" else None
        headers = self._headers(key, content)
        timeout = self._timeout + (_LONGEST_POLL if long_poll else 0)
        cancel = self._cancel or threading.Event()
        for retry in itertools.count():
            if cancel.is_set():
                break
            try:
                return cast(_Answer, _read(*self._connections.send(method, target, headers, content, timeout, cancel)))
            except ApiError as error:
                error.idempotency_key = key
                if retry >= self._retries or not retryable(error):
                    raise
                cancel.wait(error.retry_after + jitter(self._backoff * 2 ** min(retry, 5)))
        cancelled = ApiError(0, "cancelled", "the call was cancelled")
        cancelled.idempotency_key = key
        raise cancelled

    def _headers(self, idempotency_key: str | None, content: bytes | None) -> dict[str, str]:
        headers = {
            "Accept": "application/json",
            "User-Agent": "postrider-python",
            "Authorization": self._key and f"Bearer {self._key}",
            "Postrider-Workspace": self._workspace,
            "Idempotency-Key": idempotency_key,
            "Content-Type": "application/json" if content else None,
        }
        for name, value in headers.items():
            # http.client's own refusal would quote the key.
            if value and not (value.isascii() and value.isprintable()):
                raise ValueError(f"the header {name} must be printable ASCII")
        return {name: value for name, value in headers.items() if value}


def _read(status: int, headers: Message, body: bytes) -> dict[str, Any]:
    if status // 100 == 2:
        with contextlib.suppress(ValueError):
            return decode(body)
    raise refused(status, headers, body)


def _expand_path(path: str, params: tuple[str, ...]) -> str:
    for name, param in zip(re.findall(r"\{\w+\}", path), params):
        # Any of these would name another route.
        if param in (None, "", ".", ".."):
            raise ValueError(f"{name} cannot be {param!r}")
        path = path.replace(name, quote(param, safe=""))
    return path


def _encode_query(query: Mapping[str, object]) -> str:
    pairs = [
        (name, as_text(item))
        for name, value in query.items()
        for item in (value if isinstance(value, (list, tuple)) else [value])
        if item is not UNSET and item is not None
    ]
    return f"?{urlencode(pairs)}" if pairs else ""


def jitter(wait: float) -> float:
    return wait * random.uniform(0.5, 1)


def paginate(
    offset: str | Unset, field: str | None, fetch: Callable[[str | Unset], Mapping[str, Any]]
) -> Iterator[Any]:
    """Yields the items under `field`, or without one each page."""
    # A page of a search may be empty and still have a next one.
    while True:
        page = fetch(offset)
        offset = page["next_offset"]
        yield from page[field] if field else [page]
        if not offset:
            return
