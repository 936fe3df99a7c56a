"""Tests that grouping a record's fields into parts leaves its stored document flat."""

from collections import Counter

import pytest
from msgspec import structs

from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Config, Endpoint, SigningKeys, Streak
from hookpost_core.model.job.jobs import Job, JobKind, Results
from hookpost_core.model.structs import Part
from hookpost_core.ordering.lines import Line
from hookpost_core.store import documents


def stored_names(kind):
    for field in structs.fields(kind):
        is_part = isinstance(field.type, type) and issubclass(field.type, Part)
        yield from stored_names(field.type) if is_part else [field.encode_name]


@pytest.mark.parametrize("kind", [Endpoint, Delivery, Job, Line])
def test_no_two_fields_of_a_record_are_stored_under_one_name(kind):
    assert [name for name, count in Counter(stored_names(kind)).items() if count > 1] == []


def test_parts_are_stored_flat_also_inside_a_job_and_defaults_are_left_out():
    job = Job(id="j", kind=JobKind.RECOVER, started_at=2, due_at=None, results=Results(failed=3))
    endpoint = Endpoint(
        id="e",
        tenant="t",
        created_at=1,
        config=Config(url="u"),
        keys=SigningKeys(secret="s"),
        streak=Streak(since=4),
        recovery=job,
    )
    document = {
        "id": "e",
        "tenant": "t",
        "createdAt": 1,
        "url": "u",
        "secret": "s",
        "failingSince": 4,
        "recovery": {"id": "j", "kind": "recover", "startedAt": 2, "dueAt": None, "failed": 3},
    }
    assert documents.of(endpoint) == document
    assert documents.read(document, Endpoint) == endpoint
