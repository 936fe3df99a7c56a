"""Event data that looks like a shop's orders, with the ids and tokens that real ones have."""

import json
import random
import string
import uuid
from typing import Any

_NAMES = ["Amara Okafor", "Jonas Lindqvist", "Priya Raman", "Mateo Álvarez", "Hanna Kowalczyk"]
_STREETS = ["Harbour Road", "Kastanienallee", "Rue des Lilas", "Via Garibaldi", "Elm Crescent"]
_NOUNS = ["order", "invoice", "customer", "payout", "refund", "dispute"]
_GOODS = ["Enamel mug", "Linen apron", "Walnut board", "Cast iron pan", "Pepper mill", "Tea towel"]


def large_endpoint(seed: int) -> dict[str, Any]:
    """The fields of an endpoint, each at its limit."""
    dice = random.Random(seed)
    types = [f"{dice.choice(_NOUNS)}.{n}.{dice.choice(_NOUNS) * 20}"[:128] for n in range(249)]
    return {
        "description": dice.randbytes(500).hex(),
        "event_types": ["order.paid", *types],
        "headers": {f"x-{n}": dice.randbytes(200).hex() for n in range(20)},
    }


def order(seed: int, size: int = 1024) -> bytes:
    """As many lines as fit into `size` bytes."""
    dice = random.Random(seed)

    def id(prefix: str, length: int = 24) -> str:
        return f"{prefix}_{''.join(dice.choices(string.ascii_letters + string.digits, k=length))}"

    def line() -> dict[str, object]:
        return {
            "id": id("li"),
            "price": id("price"),
            "name": dice.choice(_GOODS),
            "quantity": dice.randint(1, 5),
            "amount": dice.randint(500, 20_000),
        }

    name, lines = dice.choice(_NAMES), [line()]
    data = {
        "id": id("ord"),
        "reference": str(uuid.UUID(int=dice.getrandbits(128), version=4)),
        "status": "paid",
        "currency": "eur",
        "total": dice.randint(1000, 90_000),
        "created": f"2027-01-{dice.randint(10, 28)}T14:{dice.randint(10, 59)}:07Z",
        "customer": {"id": id("cus", 14), "name": name, "email": f"{id('u', 6)}@example.com"},
        "shipping": {
            "street": f"{dice.randint(1, 99)} {dice.choice(_STREETS)}",
            "zip": dice.randint(10_000, 99_999),
            "tracking": id("trk", 18),
        },
        "payment": {
            "intent": id("pi"),
            "charge": id("ch"),
            "method": id("pm"),
            "last4": str(dice.randint(1000, 9999)),
        },
        "receiptUrl": f"https://pay.example.com/receipts/{id('rcpt', 64)}",
        "lines": lines,
    }

    def encoded() -> bytes:
        return json.dumps(data, separators=(",", ":"), ensure_ascii=False).encode()

    room = size - len(encoded())
    while (room := room - len(json.dumps(more := line(), separators=(",", ":"))) - 1) >= 0:
        lines.append(more)
    return encoded()
