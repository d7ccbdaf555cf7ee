"""The loop for a pull destination."""

from __future__ import annotations

import contextlib
import inspect
import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from ._errors import LONGEST_RETRY_AFTER, ApiError
from ._routes import Routes
from ._transport import jitter
from .types import PulledDelivery

# It is under the idle timeout of the usual proxies.
_PULL_WAIT = "20s"
# The seconds that keep an outage, or a server that does not wait, from causing a tight loop.
_PAUSE = 1
# The seconds for which handled deliveries gather before they are acknowledged.
_ACK_EVERY = 1
# The seconds for which a loop that is stopping tries to acknowledge.
_LAST_ACK_TIMEOUT = 10


class Consumer:
    def __init__(
        self,
        client: Routes,
        id: str,
        handle: Callable[[PulledDelivery], object],
        stop: threading.Event,
        most: int,
        lease: float,
        on_error: Callable[[Exception], object] | None,
    ) -> None:
        self._client = client.with_options(cancel=stop)
        self._id, self._handle, self._stop, self._most, self._lease = id, handle, stop, most, lease
        self._report = on_error or self._log
        # These are not acknowledged yet. They are kept through an outage.
        self._handled: list[str] = []

    def run(self) -> None:
        try:
            while not self._stop.is_set():
                try:
                    self._round()
                except ApiError as error:
                    if self._stop.is_set():
                        return
                    if error.status not in (0, 429) and error.status < 500:
                        raise
                    self._report(error)
                    self._stop.wait(min(error.retry_after, LONGEST_RETRY_AFTER) + jitter(_PAUSE))
        finally:
            self._last_ack()

    def _round(self) -> None:
        """Acknowledges the last pull's deliveries, and handles the next one's."""
        self._ack(self._client)
        began = time.monotonic()
        pulled = self._client.pull(self._id, max=self._most, wait=_PULL_WAIT, lease=timedelta(seconds=self._lease))
        deliveries = pulled["deliveries"]
        if not deliveries:
            self._stop.wait(began + _PAUSE - time.monotonic())
        # The lease is timed here, since the server's clock may differ.
        received = acked = time.monotonic()
        for i, delivery in enumerate(deliveries):
            if self._stop.is_set():
                return
            if time.monotonic() - received >= self._lease:
                left = len(deliveries) - i
                self._report(TimeoutError(f"the lease ended before {left} were handled; raise lease or lower max"))
                return
            self._hand_over(delivery)
            if time.monotonic() - acked >= _ACK_EVERY:
                # An outage must not hold up the deliveries in hand. The next round tries again, and reports it.
                with contextlib.suppress(ApiError):
                    self._ack(self._client.with_options(retries=0))
                acked = time.monotonic()

    def _hand_over(self, delivery: PulledDelivery) -> None:
        try:
            result = self._handle(delivery)
        except Exception as error:
            self._report(error)
            return
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("handle must not be async: its deliveries would be acknowledged before it has run")
        self._handled.append(delivery["id"])

    def _ack(self, client: Routes) -> None:
        if not self._handled:
            return
        ignored = client.ack(self._id, delivery_ids=self._handled)["ignored"]
        self._handled = []
        if ignored:
            self._report(TimeoutError(f"the lease of {ignored} ended before they were acknowledged"))

    def _last_ack(self) -> None:
        expired = threading.Event()
        timer = threading.Timer(_LAST_ACK_TIMEOUT, expired.set)
        timer.start()
        try:
            self._ack(self._client.with_options(cancel=expired, timeout=_LAST_ACK_TIMEOUT))
        except ApiError as error:
            self._report(error)
        finally:
            timer.cancel()

    def _log(self, error: Exception) -> None:
        logging.getLogger("postrider").warning("Consuming %s goes on after an error", self._id, exc_info=error)
