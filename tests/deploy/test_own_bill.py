"""Runs `make bench ARGS=bill` for a company whose bill can be worked out by hand."""

import json
import random
import sys

import pytest

from hookpost.local.template import ROOT
from tests.deploy.commands import run


def test_the_bill_follows_a_companys_own_volume_fan_out_failures_retention_and_payloads(tmp_path):
    small, large = {"id": 1}, {"noise": random.Random(1).randbytes(20_000).hex()}
    (file := tmp_path / "payloads.json").write_text(json.dumps([small, large]))
    options = ["--events=1e6", "--fan-out=2.5", "--failing=10", "--hanging=50"]
    options += ["--retention-days=58", f"--payloads={file}"]
    report = run(sys.executable, "-m", "benchmarks", "bill", "--json", *options, cwd=ROOT)
    usd = {figure["name"]: figure["value"] for figure in json.loads(report)}

    # An event takes 2 write units and a delivery 6. A large event adds a third, and a PUT to S3.
    assert usd["Writes"] == pytest.approx((2.5 + 2.5 * 6) * 0.625 + 0.5 * 5, abs=0.01)
    # The first attempt waits in the function with 256 MB, and seven more in the one with 160 MB.
    gb_seconds = 2.5e6 * 0.05 * 9.9 * (256 + 7 * 160) / 1024
    assert usd["Lambda waiting on hangs"] == pytest.approx(gb_seconds * 0.0000133334, rel=0.06)
    stored = [usd[f"Storage and backups in month {month}"] for month in (1, 12)]
    assert stored[1] == pytest.approx(4 * stored[0], abs=0.03)
    assert usd["The cheapest settings for this retention in month 12"] == "RetentionDays=58"
