"""A receiver that answers at once and works from a queue, which is a table in SQLite.

pip install flask standardwebhooks
WEBHOOK_SECRET=whsec_… flask --app queue_receiver run --port 3000
"""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing

from flask import Flask, request
from standardwebhooks import Webhook, WebhookVerificationError

DATABASE = os.environ.get("DATABASE", "receiver.db")
RETRY_SECONDS = 2

app = Flask(__name__)
webhook = Webhook(os.environ["WEBHOOK_SECRET"])

with closing(sqlite3.connect(DATABASE)) as setup:
    setup.executescript("""
        CREATE TABLE IF NOT EXISTS inbox (event_id TEXT PRIMARY KEY, body BLOB, due_at REAL);
        CREATE INDEX IF NOT EXISTS waiting ON inbox (due_at) WHERE due_at IS NOT NULL;
        CREATE TABLE IF NOT EXISTS payments (total INTEGER NOT NULL);
    """)


@app.post("/webhooks")
def receive() -> tuple[str, int]:
    try:
        webhook.verify(request.get_data(), dict(request.headers))
    except (WebhookVerificationError, ValueError):
        return "bad signature", 401

    # Store the event before answering, because after a 2xx it is not sent again.
    with closing(sqlite3.connect(DATABASE)) as db, db:
        row = [request.headers["webhook-id"], request.get_data(), time.time()]
        db.execute("INSERT OR IGNORE INTO inbox VALUES (?, ?, ?)", row)
    return "", 202


def work_on_next(db: sqlite3.Connection) -> bool:
    """Handle the next event that is due, and return whether there was one."""
    # Postpone the event first, so that if its work fails it does not hold up the others.
    with db:
        rows = db.execute(
            "UPDATE inbox SET due_at = :now + :retry WHERE event_id = "
            "(SELECT event_id FROM inbox WHERE due_at <= :now ORDER BY due_at LIMIT 1) "
            "RETURNING event_id, body",
            {"now": time.time(), "retry": RETRY_SECONDS},
        ).fetchall()
    for event_id, body in rows:
        event = json.loads(body)
        # One transaction does the work and marks the event as done.
        with db:
            mark_done = "UPDATE inbox SET due_at = NULL WHERE event_id = ? AND due_at IS NOT NULL"
            if db.execute(mark_done, [event_id]).rowcount and event["type"] == "invoice.paid":
                db.execute("INSERT INTO payments VALUES (?)", [event["data"]["total"]])
    return bool(rows)


def work() -> None:
    db = sqlite3.connect(DATABASE)
    while True:
        try:
            if not work_on_next(db):
                time.sleep(0.2)
        except Exception:
            app.logger.exception("an event failed, and will be tried again")


threading.Thread(target=work, daemon=True).start()
