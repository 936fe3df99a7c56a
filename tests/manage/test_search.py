import random

import pytest

from hookpost_core.manage import history
from hookpost_core.store import event_scans

EVENTS = "/v1/tenants/acme/events"


def found(world, **query):
    return [event["id"] for event in world.everything(EVENTS, **query)]


def publish_raw(world, data):
    return world.post("/v1/events", b'{"tenant":"acme","type":"a","data":%s}' % data)["id"]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (rb'{"order": 1042}', "1042"),
        (rb'{"order": 1042}', '"order": 1042'),
        (rb'"M\u00fcller"', "MÜLLER"),
        ('"Mu\u0308ller"'.encode(), "müller"),
        ('"Straße"'.encode(), "STRASSE"),
        (rb'"https:\/\/a.example\/x"', "a.example/x"),
        (rb'"say \"hi\""', 'say "hi"'),
        (rb'"C:\\new"', "C:\\new"),
        (rb'"ends in \\"', "in \\"),
        (rb'"\ud83d\ude00"', "😀"),
        (rb'"50% & a+b"', " 50% & a+b "),
        ('"İzmir"'.encode(), "izmir"),
        (rb'"\u0130zmir"', "IZMIR"),
        (b'"izmir"', "İZMİR"),
        (b'"DIYARBAKIR"', "Diyarbak\u0131r"),
        (b'{"number":1042}', '"number": 1042'),
        (b'{"number" :\n 1042}', '"number":1042'),
        (b'{"a":[1,2],"b":{"c":3}}', '"a": [   1,   2 ], "b": { "c"'),
        (rb'{"city":"K\u00f6ln"}', '"city": "köln"'),
        (rb'"Main Street\n12\u00a0B"', "street 12 b"),
        (b'{"name":"O\'Brien"}', "“name”: “O\u2019Brien”"),
    ],
)
def test_text_is_found_as_a_person_sees_it(world, data, text):
    world.publish("something else")
    world.publish(text, tenant="other")
    id = publish_raw(world, data)
    assert found(world, q=text) == [id]


def test_a_space_between_words_or_digits_still_counts(world):
    apart, together = world.publish("10 42")["id"], world.publish("1042")["id"]
    assert (found(world, q="10 42"), found(world, q="1042")) == ([apart], [together])


def test_an_event_is_found_by_its_type(world):
    world.publish(type="order.shipped")
    paid = world.publish(type="invoice.paid")["id"]
    assert found(world, q="invoice.paid") == found(world, q="INVOICE") == [paid]


def test_keys_tags_channels_and_large_data_are_searched(world):
    large = world.publish(random.Random(1).randbytes(20_000).hex() + "Needle")["id"]
    key = world.publish(idempotencyKey="a-needle")["id"]
    tag = world.publish(tags=["Needles"])["id"]
    channel = world.publish(channels=["needle"], type="b")["id"]
    world.publish("hay")
    assert found(world, q="needle") == [channel, tag, key, large]
    assert found(world, q="needle", limit=1) == [channel, tag, key, large]
    assert found(world, q="needle", type="b") == found(world, channel="needle") == [channel]
    assert (found(world, tag="Needles"), found(world, tag="needle")) == ([tag], [])


@pytest.mark.parametrize(
    ("module", "bound", "value"),
    [(history, "FILTER_WINDOW", 4), (event_scans, "MOST_BYTES", 12)],
)
def test_a_page_does_bounded_work_and_its_cursor_goes_on(world, monkeypatch, module, bound, value):
    monkeypatch.setattr(module, bound, value)
    ids = [world.publish("x" if number % 9 else "y")["id"] for number in range(20)]
    pages = list(world.pages(EVENTS, q="y"))
    assert [event["id"] for page in pages for event in page] == ids[::9][::-1]
    assert len(pages) >= 5


def test_tenants_are_found_by_id_name_or_email(world, monkeypatch):
    monkeypatch.setattr(history, "FILTER_WINDOW", 2)
    world.call("PUT", "/v1/tenants/nord-1", {})
    world.call("PUT", "/v1/tenants/a", {"name": "NORDwind"})
    world.call("PUT", "/v1/tenants/b", {"name": "South"})
    world.call("PUT", "/v1/tenants/c", {"email": "ops@nord.example"})
    for limit in (1, 50):
        tenants = world.everything("/v1/tenants", q="Nord", limit=limit)
        assert [tenant["id"] for tenant in tenants] == ["c", "a", "nord-1"]


def test_an_event_is_found_by_its_id_alone_until_its_tenant_is_erased(world):
    id = world.publish({"a": 1})["id"]
    assert world.get(f"/v1/events/{id}") == world.get(f"{EVENTS}/{id}")
    world.call("DELETE", "/v1/tenants/acme")
    assert world.request("GET", f"/v1/events/{id}").status == 404
    assert not found(world, q="a")
