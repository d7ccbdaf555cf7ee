"""The Python client's tour; see takeTour."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

from postrider import verify_webhook
from postrider.client import ApiError, Client, types


def refusal(call: Callable[[], object]) -> ApiError:
    try:
        call()
    except ApiError as error:
        return error
    raise AssertionError("it was not refused")


url, id, receiver = os.environ["POSTRIDER_URL"], os.environ["WORKSPACE"], os.environ["RECEIVER"]
data, subject, now, hour = os.environb[b"DATA"], "orders/1 ?#%é:x", datetime.now(timezone.utc), timedelta(hours=1)
operator = Client(url, os.environ["POSTRIDER_KEY"], backoff=0.01)
operator.create_workspace(id=id, name="Tour", profile="raw", metadata={"a": "1", "b": "2"})
assert operator.update_workspace(id, metadata={"a": None})["metadata"] == {"b": "2"}

acting = operator.with_options(workspace=id)
customer = Client(url, acting.create_workspace_key(id)["key"])
hook = acting.create_webhook(url=receiver, events=["order.*"], description="note", rate_limit=50)
hook = acting.update_webhook(hook["id"], rate_limit=None)
assert (hook["rate_limit"], hook["description"], hook["enabled"]) == (None, "note", True)
queue = customer.create_webhook(destination={"type": "pull"}, events=["order.*"])

event: types.PublishRequest = {"workspace_id": id, "type": "order.paid", "subject": subject, "data": data}
published = acting.publish(workspace_id=id, type="order.paid", data=data, expires_at=now + hour)
assert published["duplicate"]
assert len(operator.publish_batch(events=[event, event])["results"]) == 2

stop = threading.Event()
bodies: list[bytes] = []
reports: list[Exception] = []


def handle(delivery: types.PulledDelivery) -> None:
    bodies.append(delivery["body"].encode())
    if len(bodies) == 4:
        stop.set()
    verify_webhook(delivery["body"], delivery["headers"], queue["secret"])
    if len(bodies) == 1:
        raise RuntimeError("not now")


customer.consume(queue["id"], handle, stop=stop, lease=10, on_error=reports.append)
assert (bodies, [str(report) for report in reports]) == ([data] * 4, ["not now"]), (bodies, reports)

stored = customer.get_event(published["id"])["data"]
assert (stored.raw, stored["id"]) == (data, 9223372036854775807)
assert customer.get_feed_event(subject)["data"].raw == data
deliveries = customer.iter_deliveries(subscription_id=queue["id"], limit=2, since=now - hour)
assert [delivery["status"] for delivery in deliveries] == ["delivered"] * 3

pages = operator.iter_export(workspace_id=id, secrets=True, limit=1)
assert [exported["id"] for page in pages for exported in page["subscriptions"]] == [hook["id"], queue["id"]]
unmatched = operator.publish(workspace_id=id, type="user.left", data={})["id"]
acting.erase_event(unmatched)
assert refusal(lambda: customer.get_event(unmatched)).code == "not_found"

# The attempt whose answer is lost deletes it.
assert refusal(lambda: customer.delete_webhook(queue["id"])).code == "not_found"
assert refusal(lambda: customer.get_webhook(queue["id"])).code == "not_found"
invalid = refusal(lambda: customer.create_webhook(url=receiver, events=[]))
assert (invalid.status, invalid.code, invalid.errors[0]["field"]) == (400, "invalid_request", "events")
print("done")
