"""Compressing the items of a stack's history, for which it pays storage every month.

An ordinary item has a JSON document in `doc`, or a compressed attempt in `packed`, or both. Its
compact form has one attribute `z` in their place: the two JSON texts, compressed together. The
preset dictionary for that is the usual shape of those texts, filled in with the ids from the item's
own key. So field names and ids that the key already has take almost no room, and nothing is lost.

Never change a dictionary in this file. What is stored cannot be read without its exact bytes.
"""

import zlib

from hookpost_core.model import ids
from hookpost_core.model.ids import DeliveryId
from hookpost_core.store.table import Item, ItemKey

# The dictionary for `packed`. It keeps a delivery under 1 KB, which is one write unit.
_PACKED_DICTIONARY = (
    b'"error":"timeout","errorDetail":"manual{"number":1,"trigger":"scheduled","startedAt":,'
    b'"url":"https://","durationMs":,"statusCode":200,"requestHeaders":{"host":"",'
    b'"content-type":"application/json","content-length":"","webhook-id":"evt_",'
    b'"webhook-timestamp":"","webhook-signature":"v1,=","x-hookpost-delivery":"",'
    b'"x-hookpost-event":"","x-hookpost-attempt":"1","user-agent":"Hookpost/"},"responseBody":""}'
)

# The dictionaries for `z`. What is rare comes first, because zlib pays less for what is near.
_LOG_ENTRY = (
    '"position":,"channels":[""],"tags":[""],"envelope":false,"upload":"","filedByExpiry":true'
    '{"id":"%(event)s","tenant":"%(tenant)s","type":"","createdAt":%(time)s,'
    '"endpoints":["ep_01"],"idempotencyKey":"","expiresAt":}'
)
_FAILURE = (
    '"error":"timeout","errorDetail":"No status line came within 10 s.","error":"connection",'
    '"responseHeaders":{"content-type":"text/html; charset=utf-8","server":"nginx","date":" GMT",'
    '"connection":"keep-alive"},"responseBody":"<html><head><title></title></head><body>'
    '{\\"error\\":\\"\\",\\"message\\":\\"Internal Server Error","responseCut":true,'
    '"authorization":"********","trigger":"manual",{\\"ok\\":{\\"success\\":{\\"status\\":\\"ok'
)
_DELIVERY = (
    '"expiresAt":{"id":"%(delivery)s","endpoint":"%(endpoint)s","tenant":"","event":"evt_",'
    '"type":"","createdAt":%(time)s,"status":"succeeded","attemptCount":1}\n'
    '{"number":1,"trigger":"scheduled","startedAt":%(time)s,"url":"https://","durationMs":,'
    '"statusCode":200,"requestHeaders":{"host":"","user-agent":"Hookpost/0.3.0","accept":"*/*",'
    '"content-length":"","content-type":"application/json","webhook-id":"evt_",'
    '"webhook-timestamp":"","webhook-signature":"v1,=","x-hookpost-delivery":"%(delivery)s",'
    '"x-hookpost-event":"","x-hookpost-attempt":"1"},"responseBody":"{\\"received\\":true}"}'
)
# This selects the deflate format without zlib's header and checksum, which take 10 bytes.
_BARE = -zlib.MAX_WBITS


def packed(attempt_json: bytes) -> Item:
    """Return the attribute that holds an attempt in an ordinary item."""
    packer = zlib.compressobj(zdict=_PACKED_DICTIONARY)
    return {"packed": {"B": packer.compress(attempt_json) + packer.flush()}}


def unpacked(item: Item) -> bytes:
    """Return the JSON of the attempt in an ordinary item."""
    return zlib.decompressobj(zdict=_PACKED_DICTIONARY).decompress(item["packed"]["B"])


def compact(item: Item) -> Item:
    """Return the compact form of a log entry, a delivery or an archived attempt."""
    document = item["doc"]["S"].encode() if "doc" in item else b""
    attempt = unpacked(item) if "packed" in item else b""
    packer = zlib.compressobj(wbits=_BARE, zdict=_dictionary(ItemKey.of(item)))
    # A newline can separate the two, because JSON without spacing has none.
    both = packer.compress(b"%s\n%s" % (document, attempt)) + packer.flush()
    return _without(item, "doc", "packed") | {"z": {"B": both}}


def ordinary(item: Item) -> Item:
    """Return the ordinary form of an item, which may be stored in either form."""
    if "z" not in item:
        return item
    unpacker = zlib.decompressobj(wbits=_BARE, zdict=_dictionary(ItemKey.of(item)))
    document, _, attempt = unpacker.decompress(item["z"]["B"]).partition(b"\n")
    return (
        _without(item, "z")
        | ({"doc": {"S": document.decode()}} if document else {})
        | (packed(attempt) if attempt else {})
    )


def _dictionary(key: ItemKey) -> bytes:
    kind, _, owner = key.pk.partition("#")
    if kind == "log":
        time, _, event = key.sk.split("#")
        return (_LOG_ENTRY % {"tenant": owner, "time": time, "event": event}).encode()
    id = DeliveryId(key.sk.partition("#")[0])
    known = {"endpoint": owner, "delivery": id, "time": ids.delivery_time(id)}
    return (_FAILURE + _DELIVERY % known).encode()


def _without(item: Item, *names: str) -> Item:
    return {name: value for name, value in item.items() if name not in names}
