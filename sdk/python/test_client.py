import inspect
import json
import re
import subprocess
import sys
import threading
import time
import unittest
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from postrider.client import ApiError, Client

SDK = Path(__file__).resolve().parent.parent
CASES = json.loads((SDK / "client-cases.json").read_bytes())
DATA = CASES["data"]


def ok(body="{}"):
    return {"status": 200, "body": body}


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's answers in turn, and then hangs."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append({"line": f"{self.command} {self.path}", "headers": dict(self.headers), "body": body})
        self.server.peers.add(self.client_address)
        answer = self.server.answers.pop(0) if self.server.answers else {"fault": "hang"}
        fault = answer.get("fault")
        self.close_connection = bool(fault)
        if fault == "hang":
            self.rfile.read()
        elif fault == "cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{}")
        elif not fault:
            content = answer["body"].encode()
            self.send_response_only(answer["status"])
            for name, value in {**answer.get("headers", {}), "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


class ClientTest(unittest.TestCase):
    def setUp(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Scripted)
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.api = Client(f"http://127.0.0.1:{self.server.server_port}/", "key\n", retries=3, backoff=0.001)
        self.addCleanup(self.api.close)

    def script(self, *answers):
        self.server.answers, self.server.seen, self.server.peers = list(answers), [], set()
        return self.server.seen

    def code_of(self, call):
        with self.assertRaises(ApiError) as raised:
            call()
        return raised.exception.code

    def soon(self):
        event = threading.Event()
        threading.Timer(0.1, event.set).start()
        return event

    def test_the_shared_calls(self):
        for case in CASES["calls"]:
            with self.subTest(case["name"]):
                seen, began, failure = self.script(*case["answers"]), time.monotonic(), None
                try:
                    if case.get("delete"):
                        self.assertEqual(self.api.delete_webhook("wh_1"), {"deleted": "wh_1"})
                    else:
                        self.assertEqual(self.api.publish(type="a", data={})["id"], "evt_1")
                except ApiError as error:
                    failure = (error.code, error.status, error.idempotency_key)
                key = seen[0]["headers"].get("Idempotency-Key")
                self.assertEqual(key is None, "delete" in case)
                self.assertEqual(failure, (case["code"], case["status"], key) if "code" in case else None)
                self.assertEqual(seen, [seen[0]] * len(case["answers"]))
                self.assertGreaterEqual(time.monotonic() - began, case.get("at_least_ms", 0) / 1000)

    def test_every_route_has_a_method(self):
        for path, operations in json.loads((SDK.parent / "proto/openapi.json").read_bytes())["paths"].items():
            for verb, operation in operations.items():
                method = getattr(self.api, re.sub(r"\B(?=[A-Z])", "_", operation["operationId"]).lower())
                required = [p.name for p in inspect.signature(method).parameters.values() if p.default is p.empty]
                seen = self.script(ok())
                method(**dict.fromkeys(required, "a/b c?é"))
                expected = verb.upper() + " " + re.sub(r"\{\w+\}", "a%2Fb%20c%3F%C3%A9", path)
                self.assertEqual(seen[0]["line"].partition("?")[0], expected)

    def test_raw_data_keeps_its_bytes_both_ways(self):
        seen = self.script(ok(), ok(), ok(f'{{"id":"data", "data": {DATA} }}'))
        event = f'{{"type":"a","data":{DATA}}}'
        self.api.publish(type="a", data=DATA.encode("utf-8-sig"))
        self.api.publish_batch(events=[{"type": "a", "data": DATA.encode()}, {"type": "b", "data": {1: "<é"}}])
        self.assertEqual(seen[0]["body"], event)
        self.assertEqual(seen[1]["body"], f'{{"events":[{event},{{"type":"b","data":{{"1":"<é"}}}}]}}')
        self.assertNotEqual(seen[0]["headers"]["Idempotency-Key"], seen[1]["headers"]["Idempotency-Key"])
        data = self.api.get_event("data")["data"]
        self.assertEqual((data.raw, data), (DATA.encode(), json.loads(DATA)))
        self.assertEqual(len(self.server.peers), 1, "the connection is kept")

    def test_a_number_that_a_float_would_round_is_a_decimal(self):
        seen = self.script(ok('{"target_price": 0.12345678901234567890123, "current_price": 0.1}'))
        watch = self.api.update_watchlist("w", target_price=Decimal("0.12345678901234567890123"))
        self.assertEqual(seen[0]["body"], '{"target_price":0.12345678901234567890123}')
        self.assertEqual(watch, {"target_price": Decimal("0.12345678901234567890123"), "current_price": 0.1})

    def test_data_that_python_has_no_type_for_can_be_read_and_sent(self):
        data = r'{"huge":1e999999999999999999999,"half":"\ud800"}'
        seen = self.script(ok(f'{{"data":{data}}}'), ok())
        stored = self.api.get_event("e")["data"]
        self.assertEqual(stored.raw, data.encode())
        self.api.publish(type="a", data={"half": stored["half"]})
        self.assertEqual(seen[1]["body"], r'{"type":"a","data":{"half":"\ud800"}}')

    def test_a_mistake_is_refused_before_anything_is_sent(self):
        seen = self.script()
        for raw in [*(text.encode() for text in CASES["not_json"]), b'"\xff"', "{}".encode("utf-16")]:
            with self.assertRaisesRegex(ValueError, r"events\[1\].data: the bytes are not one JSON value"):
                self.api.publish_batch(events=[{}, {"data": raw}])
        for id in ("", ".", "..", None):
            self.assertRaisesRegex(ValueError, "{id} cannot be", self.api.erase_event, id)
        self.assertRaisesRegex(ValueError, "data.n", self.api.publish, type="a", data={"n": float("nan")})
        self.assertRaisesRegex(ValueError, "time zone", self.api.list_deliveries, since=datetime(2026, 1, 1))
        self.assertRaisesRegex(ValueError, "printable", self.api.with_options(workspace="a\r\nb").get_usage)
        self.assertRaisesRegex(ValueError, "URL", Client, "localhost:8080", "key")
        self.assertEqual(seen, [])

    def test_an_update_tells_unset_from_null_and_false(self):
        seen = self.script(ok())
        self.api.update_webhook("wh", description="", rate_limit=None, enabled=False)
        self.assertEqual(seen[0]["body"], '{"description":"","rate_limit":null,"enabled":false}')

    def test_options_apply_to_their_client_or_call_alone(self):
        seen = self.script(ok(), ok())
        self.api.with_options(workspace="acme").pull("wh", wait=timedelta(seconds=1.5), idempotency_key="mine")
        self.api.pull("wh")
        names = ("Authorization", "Postrider-Workspace", "Idempotency-Key")
        self.assertEqual([seen[0]["headers"][name] for name in names], ["Bearer key", "acme", "mine"])
        self.assertEqual(seen[0]["body"], '{"wait":"1.500000s"}')
        self.assertNotIn("Postrider-Workspace", seen[1]["headers"])

    def test_an_iterator_crosses_empty_pages(self):
        seen = self.script(
            ok('{"deliveries":[{"id":"1"}],"next_offset":"a+"}'),
            ok('{"deliveries":[],"next_offset":"b"}'),
            ok('{"deliveries":[{"id":"2"}],"next_offset":null}'),
        )
        found = self.api.iter_deliveries(since=datetime.fromtimestamp(0, timezone.utc))
        self.assertEqual([delivery["id"] for delivery in found], ["1", "2"])
        self.assertEqual(seen[1]["line"].partition("?")[2], "offset=a%2B&since=1970-01-01T00%3A00%3A00%2B00%3A00")

    def test_a_call_ends_at_its_timeout_or_when_cancelled(self):
        self.script()
        self.assertEqual(self.code_of(self.api.with_options(timeout=0.05, retries=0).get_usage), "timeout")
        self.script({"status": 503, "body": ""})
        self.assertEqual(self.code_of(self.api.with_options(backoff=3600, cancel=self.soon()).get_usage), "cancelled")

    def test_consume_acknowledges_what_was_handled_through_an_outage_and_a_stop(self):
        seen = self.script(
            ok('{"deliveries":[{"id":"good"},{"id":"bad"}]}'),
            {"fault": "lose"},
            ok('{"ignored":[]}'),
            ok('{"deliveries":[{"id":"last"},{"id":"left"}]}'),
            ok('{"ignored":[]}'),
        )
        stop, reported = threading.Event(), []

        def handle(delivery):
            if delivery["id"] == "bad":
                raise KeyError("not now")
            if delivery["id"] == "last":
                stop.set()

        self.api.with_options(retries=0).consume("wh", handle, stop=stop, on_error=reported.append)
        self.assertEqual([type(error) for error in reported], [KeyError, ApiError])
        self.assertEqual([seen[n]["body"] for n in (2, 4)], ['{"delivery_ids":["good"]}', '{"delivery_ids":["last"]}'])

    def test_consume_ends_on_a_refusal_or_during_a_long_poll(self):
        self.script({"status": 401, "body": '{"code":"unauthenticated"}'})
        self.assertEqual(self.code_of(lambda: self.api.consume("wh", self.fail)), "unauthenticated")
        self.api.with_options(timeout=0.001, retries=0).consume("wh", self.fail, stop=self.soon(), on_error=self.fail)

    def test_consume_does_not_acknowledge_for_a_coroutine_that_never_ran(self):
        async def handle(delivery):
            pass

        seen = self.script(ok('{"deliveries":[{"id":"1"}]}'))
        self.assertRaisesRegex(TypeError, "async", self.api.consume, "wh", handle)
        self.assertEqual(len(seen), 1)

    def test_the_verifier_does_not_load_the_client(self):
        check = "import postrider, sys; assert 'postrider.client' not in sys.modules"
        subprocess.run([sys.executable, "-c", check], cwd=SDK / "python", check=True)
