"""Threads that cannot change a result: work is cut up the same way for any count, and results come in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SCRATCH_BYTES = 1 << 30  # for all threads together


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, bytes_each: int = 1
) -> Iterator[Result]:
    """Like `map`, on as many of the threads as the memory that each needs allows."""
    threads = min(threads, _SCRATCH_BYTES // bytes_each)
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
