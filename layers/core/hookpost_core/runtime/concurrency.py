"""Running calls concurrently, which is what keeps round trips from adding up."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A tenant has up to 50 endpoints, so a publish can write all its deliveries and its log entry at
# once.
WIDTH = 51
# Lambda allows 1,024 threads and as many descriptors. The workers of one call share what is left of
# this number, so calls that are nested to any depth stay within it.
MOST_THREADS = 250
_threads_left: ContextVar[int] = ContextVar("threads_left", default=MOST_THREADS)


def map_concurrently(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The results in order. No call is still running when the first exception is raised."""
    items, left = list(items), _threads_left.get()
    if min(len(items), left) <= 1:
        return [work(item) for item in items]
    workers = min(WIDTH, len(items), left)
    context = copy_context()
    context.run(_threads_left.set, (left - workers) // workers)
    with ThreadPoolExecutor(workers) as pool:
        futures = [pool.submit(context.copy().run, work, item) for item in items]
    return [future.result() for future in futures]


def run_concurrently(*calls: Callable[[], object]) -> None:
    map_concurrently(lambda call: call(), calls)


def chunks(items: Iterable[T], size: int) -> list[list[T]]:
    items = list(items)
    return [items[start : start + size] for start in range(0, len(items), size)]
