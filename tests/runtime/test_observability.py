import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookpost_core.runtime.observability import Metric, count, logger


@pytest.fixture(autouse=True)
def stack_name(monkeypatch):
    monkeypatch.setenv("STACK_NAME", "test")


class Pipe:
    """Imitates Lambda's stdout, which is unbuffered and may split one write into pieces."""

    def __init__(self):
        self.writes, self.pieces = [], []

    def write(self, text):
        self.writes.append(text)
        for piece in (text[:10], text[10:]):
            self.pieces.append(piece)
            threading.Event().wait(0.001)  # lets another thread write between the pieces

    def flush(self):
        pass


def test_metric_and_log_lines_from_threads_are_each_one_undisturbed_write(monkeypatch):
    pipe = Pipe()
    monkeypatch.setattr(sys, "stdout", pipe)
    monkeypatch.setattr(logger.registered_handler, "stream", pipe)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: count(Metric.FAULTS) if n % 2 else logger.info("a"), range(40)))

    lines = "".join(pipe.pieces).splitlines(keepends=True)
    assert lines == pipe.writes
    assert sorted("_aws" in json.loads(line) for line in lines) == [False] * 20 + [True] * 20


def test_metrics_can_be_switched_off(monkeypatch, capsys):
    monkeypatch.setenv("POWERTOOLS_METRICS_DISABLED", "true")
    count(Metric.FAULTS)
    assert capsys.readouterr().out == ""
