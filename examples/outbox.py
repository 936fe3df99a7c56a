"""A transactional outbox, with SQLite: an event is published if, and only if, its change commits.

pip install boto3
INTAKE_QUEUE_URL=… python outbox.py shop.db
"""

import json
import os
import sqlite3
import sys
import time
import uuid
from typing import Any

import boto3

SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (invoice TEXT PRIMARY KEY, total INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, message TEXT NOT NULL);
"""


def pay(db: sqlite3.Connection, tenant: str, invoice: str, total: int) -> None:
    event = {
        "tenant": tenant,
        "type": "invoice.paid",
        "data": {"invoice": invoice, "total": total},
        # The key is stored with the row, so sending the row twice still makes one event.
        "idempotencyKey": str(uuid.uuid4()),
    }
    with db:  # one transaction
        db.execute("INSERT INTO outbox (message) VALUES (?)", [json.dumps(event)])
        db.execute("INSERT INTO payments VALUES (?, ?)", [invoice, total])


def relay(db: sqlite3.Connection, sqs: Any, queue_url: str) -> None:
    """Send each row of the outbox to SQS, and delete it only once SQS has it.

    After a crash a row may be sent again, but its idempotency key prevents a second event.
    """
    for id, message in db.execute("SELECT id, message FROM outbox ORDER BY id").fetchall():
        try:
            sqs.send_message(QueueUrl=queue_url, MessageBody=message)
        except sqs.exceptions.ClientError as error:  # keep this row, without holding up the others
            print(f"row {id} was not sent: {error}", file=sys.stderr)
            continue
        with db:
            db.execute("DELETE FROM outbox WHERE id = ?", [id])


if __name__ == "__main__":
    connection, client = sqlite3.connect(sys.argv[1]), boto3.client("sqs")
    connection.executescript(SCHEMA)
    while True:
        relay(connection, client, os.environ["INTAKE_QUEUE_URL"])
        time.sleep(1)
