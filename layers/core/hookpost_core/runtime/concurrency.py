"""Running calls in threads, so that their network round trips overlap instead of adding up."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# The most calls that one `map_concurrently` runs at once. A tenant has up to 50 endpoints, so this
# lets a publish write all its deliveries and its log entry at the same time.
MAX_WORKERS = 51
# The budget of threads for a call and all the calls nested in it. Lambda allows 1,024 threads and
# as many file descriptors. Each call takes its workers out of its budget and divides the remainder
# among them, so nesting to any depth stays within this number.
MOST_THREADS = 250
_threads_left: ContextVar[int] = ContextVar("threads_left", default=MOST_THREADS)


def map_concurrently(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call `work` on each item concurrently, and return the results in the order of the items.

    If any call raises, the exception of the earliest such item is raised, and no call is still
    running by then.
    """
    items, thread_budget = list(items), _threads_left.get()
    if min(len(items), thread_budget) <= 1:
        return [work(item) for item in items]
    workers = min(MAX_WORKERS, len(items), thread_budget)
    context = copy_context()
    context.run(_threads_left.set, (thread_budget - workers) // workers)
    with ThreadPoolExecutor(workers) as pool:
        futures = [pool.submit(context.copy().run, work, item) for item in items]
    return [future.result() for future in futures]


def run_concurrently(*calls: Callable[[], object]) -> None:
    map_concurrently(lambda call: call(), calls)


def chunks(items: Iterable[T], size: int) -> list[list[T]]:
    items = list(items)
    return [items[start : start + size] for start in range(0, len(items), size)]
