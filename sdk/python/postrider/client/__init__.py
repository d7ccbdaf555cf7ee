"""Calls Postrider's API. It needs only the standard library.

A call is repeated after a 429, a 503 or a lost connection, under one idempotency key. It fails with an ApiError.
"""

from __future__ import annotations

import threading
from collections.abc import Callable

from . import types
from ._consume import Consumer
from ._errors import ApiError, FieldError
from ._json import UNSET, EventData, Unset
from ._routes import Routes

__all__ = ["UNSET", "ApiError", "Client", "EventData", "FieldError", "Unset", "types"]


class Client(Routes):
    """Calls one Postrider with one key. Threads may share it.

    An argument that is left out is not sent, and None is sent as null. Bytes in place of JSON, such as an event's
    `data`, must be one JSON value and are sent byte for byte.
    """

    def consume(
        self,
        id: str,
        handle: Callable[[types.PulledDelivery], object],
        *,
        stop: threading.Event | None = None,
        max: int = 10,
        lease: float = 60,
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        """Hands a pull subscription's deliveries to `handle`, one at a time, and acknowledges each unless it raises.

        It outlasts any outage, and raises an error that waiting cannot mend, such as a revoked key. When `stop` is
        set, or on KeyboardInterrupt, it acknowledges what has been handled and ends.

        :param max: The most deliveries that one pull takes.
        :param lease: The seconds for handling all of them. Those not acknowledged come again after it.
        :param on_error: Is told of the failures that the loop goes on after. By default they are logged.
        """
        Consumer(self, id, handle, stop or self._cancel or threading.Event(), max, lease, on_error).run()
