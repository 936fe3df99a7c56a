"""Sample data for the benchmarks: realistic events of a shop, and a very large endpoint.

The events have random ids and tokens, as real ones do, so that they compress no better.
"""

import itertools
import json
import random
import string
import uuid
from typing import Any

_NAMES = ["Amara Okafor", "Jonas Lindqvist", "Priya Raman", "Mateo Álvarez", "Hanna Kowalczyk"]
_STREETS = ["Harbour Road", "Kastanienallee", "Rue des Lilas", "Via Garibaldi", "Elm Crescent"]
_NOUNS = ["order", "invoice", "customer", "payout", "refund", "dispute"]
_GOODS = ["Enamel mug", "Linen apron", "Walnut board", "Cast iron pan", "Pepper mill", "Tea towel"]
_RELATIONS = [
    "events",
    "notes",
    "refunds",
    "invoices",
    "receipts",
    "disputes",
    "returns",
    "labels",
    "taxes",
    "discounts",
    "messages",
    "attachments",
    "addresses",
    "balances",
    "reviews",
    "risk",
    "subscriptions",
    "transfers",
    "timeline",
    "exports",
]


def large_endpoint(seed: int) -> dict[str, Any]:
    """Return an endpoint's description, event types and headers, each about as large as allowed."""
    rng = random.Random(seed)
    types = [f"{rng.choice(_NOUNS)}.{n}.{rng.choice(_NOUNS) * 20}"[:128] for n in range(249)]
    return {
        "description": rng.randbytes(500).hex(),
        "event_types": ["order.paid", *types],
        "headers": {f"x-{n}": rng.randbytes(200).hex() for n in range(20)},
    }


def order(seed: int, size: int = 1024) -> bytes:
    """Return an order as JSON, with as many order lines as fit into `size` bytes."""
    rng = random.Random(seed)

    def id(prefix: str, length: int = 24) -> str:
        return f"{prefix}_{''.join(rng.choices(string.ascii_letters + string.digits, k=length))}"

    def line() -> dict[str, object]:
        return {
            "id": id("li"),
            "price": id("price"),
            "name": rng.choice(_GOODS),
            "quantity": rng.randint(1, 5),
            "amount": rng.randint(500, 20_000),
        }

    name, lines = rng.choice(_NAMES), [line()]
    data = {
        "id": id("ord"),
        "reference": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "status": "paid",
        "currency": "eur",
        "total": rng.randint(1000, 90_000),
        "created": f"2027-01-{rng.randint(10, 28)}T14:{rng.randint(10, 59)}:07Z",
        "customer": {"id": id("cus", 14), "name": name, "email": f"{id('u', 6)}@example.com"},
        "shipping": {
            "street": f"{rng.randint(1, 99)} {rng.choice(_STREETS)}",
            "zip": rng.randint(10_000, 99_999),
            "tracking": id("trk", 18),
        },
        "payment": {
            "intent": id("pi"),
            "charge": id("ch"),
            "method": id("pm"),
            "last4": str(rng.randint(1000, 9999)),
        },
        "receiptUrl": f"https://pay.example.com/receipts/{id('rcpt', 64)}",
        "lines": lines,
    }

    room = size - len(_compact(data))
    while (room := room - len(json.dumps(more := line(), separators=(",", ":"))) - 1) >= 0:
        lines.append(more)
    return _compact(data)


def linked_order(seed: int, size: int) -> bytes:
    """Return an order of about `size` bytes, most of which are links to related resources.

    Large payloads tend to be like this. They repeat a few ids, and so compress well.
    """
    data = json.loads(order(seed))
    owners = {"orders": data["id"], "customers": data["customer"]["id"]}
    owners |= {"charges": data["payment"]["charge"], "shipments": data["shipping"]["tracking"]}
    data["links"] = []
    for relation, (kind, id) in itertools.product(_RELATIONS, owners.items()):
        url = f"https://api.example.com/v2/{kind}/{id}/{relation}"
        data["links"].append({"rel": f"{kind}.{relation}", "href": url, "method": "GET"})
        if len(encoded := _compact(data)) >= size:
            break
    return encoded


def _compact(data: object) -> bytes:
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False).encode()
