"""Sends one request, on a connection that is kept for the next. It follows no redirect."""

from __future__ import annotations

import contextlib
import os
import selectors
import socket
import ssl
import threading
import time
import weakref
from collections.abc import Iterator
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from ._errors import ApiError


class Connections:
    def __init__(self, url: str, ssl_context: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or set(url) & set("?# "):
            raise ValueError("the URL must be like https://hooks.example.com, with no user or query")
        self._tls = (ssl_context or ssl.create_default_context()) if parts.scheme == "https" else None
        self._host, self._port = parts.hostname, parts.port or (443 if self._tls else 80)
        self._prefix = parts.path.rstrip("/")
        # Each has the id of the process that opened it, since a forked child must not share one.
        self._idle: list[tuple[int, HTTPConnection]] = []
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def send(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: bytes | None,
        timeout: float,
        cancel: threading.Event | None,
    ) -> tuple[int, Message, bytes]:
        """Returns the answer's status, headers and body."""
        connection, deadline = self._take(), time.monotonic() + timeout
        try:
            if connection.sock is None:
                connection.timeout = timeout
                connection.connect()
            connection.sock.settimeout(timeout)
            with _interrupted(connection.sock, deadline, cancel):
                connection.request(method, self._prefix + path, body, headers)
                with connection.getresponse() as response:
                    answer = response.status, response.headers, response.read()
        except BaseException as error:
            connection.close()
            if not isinstance(error, (OSError, HTTPException)):
                raise
            if cancel and cancel.is_set():
                raise ApiError(0, "cancelled", "the call was cancelled") from error
            if time.monotonic() >= deadline:
                raise ApiError(0, "timeout", f"no answer within {timeout:g} seconds") from error
            raise ApiError(0, "connection_failed", f"{self._host}:{self._port}: {error!r}") from error
        self._idle.append((os.getpid(), connection))
        return answer

    def _take(self) -> HTTPConnection:
        with contextlib.suppress(IndexError):
            while True:
                owner, connection = self._idle.pop()
                if owner == os.getpid() and connection.sock and not _closed_by_peer(connection.sock):
                    return connection
                connection.close()
        if self._tls:
            return HTTPSConnection(self._host, self._port, context=self._tls)
        return HTTPConnection(self._host, self._port)


def _close_all(idle: list[tuple[int, HTTPConnection]]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            idle.pop()[1].close()


def _closed_by_peer(idle: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(idle, selectors.EVENT_READ)
        return bool(selector.select(0))


@contextlib.contextmanager
def _interrupted(sock: socket.socket, deadline: float, cancel: threading.Event | None) -> Iterator[None]:
    """Breaks the connection at the deadline or on `cancel`. A socket's own timeout limits only each read."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            if time.monotonic() >= deadline or (cancel and cancel.is_set()):
                with contextlib.suppress(OSError):
                    # SSLSocket's own shutdown would drop its state under the thread that is reading.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
