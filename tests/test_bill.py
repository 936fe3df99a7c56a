"""Tests the inputs and the arithmetic of `make bench ARGS=bill`. tests/deploy runs the whole."""

import argparse
import json
import math
import statistics
import zlib

import pytest

from benchmarks import bill, company, metering, prices
from benchmarks.company import Company
from hookpost.local.template import Template

PAYLOADS = [{"id": 1, "name": "Zoë"}, {"id": 22, "lines": [1.5, None]}]
COMPACT = ('{"id":1,"name":"Zoë"}'.encode(), b'{"id":22,"lines":[1.5,null]}')
GB = 2**30


def described(*arguments):
    parser = argparse.ArgumentParser()
    company.add_options(parser)
    return company.from_options(parser.parse_args(map(str, arguments)))


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit):
        described(*arguments)
    return capsys.readouterr().err.splitlines()[-1]


def dumped(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def test_the_model_companys_payloads_compress_as_the_manual_says():
    thirds = (Company().payloads[start::3] for start in range(3))
    packed = [statistics.mean(len(zlib.compress(p.data)) for p in third) for third in thirds]
    assert packed == pytest.approx([680, 1350, 1450], abs=20)


def test_options_replace_only_what_they_name_and_zero_counts():
    given = described("--events", "1.5e6", "--failing", "0%", "--retention-days", "90")
    assert given == Company(events=1_500_000, failing=0, retention_days=90)


@pytest.mark.parametrize(
    ("option", "value", "reason"),
    [
        ("--events", "20,000", "Write no comma"),
        ("--events", "nan", "not a number"),
        ("--fan-out", "51", "from 0 to 50"),
        ("--hanging", "101", "from 0 to 100"),
        ("--retention-days", "7", "from 14 to 9999"),
        ("--payloads", "absent.json", "absent.json: No such file"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(capsys, option, value, reason):
    assert reason in refusal(capsys, option, value)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(dumped, PAYLOADS)),
        "\ufeff" + "\r\n\r\n".join(map(dumped, reversed(PAYLOADS))),
        dumped(PAYLOADS, indent=4),
        "\n".join(dumped(payload, indent="\t") for payload in PAYLOADS),
    ],
)
def test_payloads_are_the_same_however_their_file_is_laid_out(tmp_path, text):
    (file := tmp_path / "payloads").write_bytes(text.encode())
    assert described("--payloads", file).payload_shares == [(0.5, data) for data in COMPACT]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\n", "has no payload"),
        (b'{"a":1}\n{"a":}', "line 2: This is not JSON"),
        ('{"a":1}'.encode("utf-16"), "not UTF-8"),
        (b'{}\n{"a":"%s"}' % (b"x" * 2**20), "line 2: data is 1,048,584 bytes, over the limit"),
    ],
    ids=["empty", "broken", "UTF-16", "too large"],
)
def test_a_bad_file_of_payloads_is_refused_with_its_line(tmp_path, capsys, content, reason):
    (file := tmp_path / "payloads").write_bytes(content)
    assert reason in refusal(capsys, "--payloads", file)


@pytest.mark.parametrize("large", [1, 4, 6, 25])
def test_a_few_large_payloads_in_a_large_file_keep_their_share(tmp_path, large):
    lines = [dumped({"a": "x" * (90_000 if n < large else n)}) for n in range(1000)]
    (file := tmp_path / "payloads").write_text("\n".join(lines))
    shares = described("--payloads", file).payload_shares
    assert len(shares) < 1.2 * company.MEASURED_PAYLOADS
    assert sum(share * len(data) for share, data in shares) == pytest.approx(
        statistics.mean(map(len, lines)), rel=0.01
    )


@pytest.mark.parametrize(
    ("month", "retention_days", "months"),
    [(1, 0, 0.5), (12, 0, 11.5), (12, 28, 1), (1, 13, 0.375), (12, 9999, 11.5)],
)
def test_the_history_grows_until_it_expires(month, retention_days, months):
    assert bill.months_stored(month, retention_days) == pytest.approx(months)


@pytest.mark.parametrize(("a_second", "rate"), [(0, "10"), (29, "10"), (100, "100"), (1e5, "3000")])
def test_the_steady_rate_that_is_tried_leaves_no_capacity_idle(a_second, rate):
    assert bill.steady_rate(a_second * prices.SECONDS_A_MONTH) == rate


def test_provisioned_capacity_is_the_minimum_or_what_the_load_needs(world):
    template = Template(world.template.values | {"SteadyRate": "10"})

    def usd_an_hour(table_writes_a_second):
        indexes = {"due write units": 3600, "list write units": 0, "read units": 0}
        writes = {"write units": (table_writes_a_second + 1) * 3600}
        return prices.provisioned(indexes | writes, 3600, template)

    assert usd_an_hour(0) == pytest.approx((86 + 29 + 43) * 0.00065 + (58 + 5 + 5) * 0.00013)
    assert usd_an_hour(350) - usd_an_hour(0) == pytest.approx((500 - 86) * 0.00065)
    assert usd_an_hour(710) == math.inf


def test_storage_counts_backups_index_entries_and_the_bucket():
    units = {"table bytes": GB, "bucket bytes": 10 * GB}
    assert prices.storage(units) == pytest.approx(0.25 + 0.20 + 0.23)
    assert prices.storage(units, prices.INFREQUENT_ACCESS) == pytest.approx(0.10 + 0.20 + 0.23)
    item = {"pk": {"S": "a"}, "sk": {"S": "b"}, "doc": {"S": "x" * 91}}
    listed = item | {"list": {"S": "l"}, "order": {"S": "o"}}
    assert [metering.stored_bytes(each) for each in (None, item, listed)] == [0, 200, 211 + 117]
