import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookpost_core.runtime import concurrency
from hookpost_core.runtime.concurrency import map_concurrently


@pytest.mark.parametrize("sizes", [(50, 100), (10, 10, 50), (2, 2, 2, 60)])
def test_nested_calls_cannot_start_more_than_a_quarter_of_lambdas_threads(sizes, monkeypatch):
    """The pools' sizes are added up, because how many threads run at once is down to chance."""
    workers = []

    def pool(size):
        workers.append(size)
        return ThreadPoolExecutor(size)

    def nested(sizes):
        return sum(map_concurrently(lambda _: nested(sizes[1:]), range(sizes[0]))) if sizes else 1

    monkeypatch.setattr(concurrency, "ThreadPoolExecutor", pool)
    assert nested(sizes) == math.prod(sizes)
    assert 50 <= sum(workers) <= 1024 / 4
