"""A receiver that applies each event once, however often it arrives. It keeps its data in SQLite."""

import os
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from postrider import WebhookVerificationError, verify_webhook

MAX_BODY = 2 << 20
SECRETS = [os.environ["WEBHOOK_SECRET"], os.environ.get("OLD_WEBHOOK_SECRET")]

db = sqlite3.connect(os.environ.get("DATABASE_FILE", "receiver.db"))
db.executescript("""
    CREATE TABLE IF NOT EXISTS seen (event_id text PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS tally (type text PRIMARY KEY, events integer NOT NULL);
""")


def apply_once(event_id: str, event: dict[str, Any]) -> str:
    # The id and the effect commit together, so a crash leaves both or neither.
    with db:
        if db.execute("INSERT INTO seen VALUES (?) ON CONFLICT DO NOTHING", [event_id]).rowcount == 0:
            return "duplicate"
        db.execute(
            "INSERT INTO tally VALUES (?, 1) ON CONFLICT (type) DO UPDATE SET events = events + 1", [event["type"]]
        )
    return "applied"


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY:
            return self.send_error(413)
        try:
            event = verify_webhook(self.rfile.read(int(length)), self.headers, SECRETS)
        except WebhookVerificationError as error:
            return self.send_error(401, explain=str(error))
        event_id = self.headers["webhook-id"]
        print(apply_once(event_id, event), event_id, flush=True)
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(os.environ.get("PORT", "3000"))), Handler)
print(f"listening at http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
