"""Takes frames through preparing, the network and decoding, in turn or overlapped, and times each stage."""

import collections
import contextlib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Callable, Dict, Generator, Iterator, NamedTuple

from ..arrays import Array, Network
from ..tasks.pictures import prepare
from .results.presenter import Presenter

if TYPE_CHECKING:
    from typing import Deque

_TIMES_KEPT = 10_000  # a camera may run for weeks


class Item(NamedTuple):
    frame: Array
    value: Any  # what the last stage made of it
    milliseconds: Dict[str, float]  # by stage


class TimedModel:
    def __init__(self, presenter: Presenter, network: Network) -> None:
        self.options = presenter.options
        self.stages: Dict[str, Callable[[Item], Any]] = {
            "prepare": lambda item: prepare(item.frame, presenter.spec),
            "network": lambda item: network(item.value),
            "decode": lambda item: presenter.decode(item.value, (item.frame.shape[1], item.frame.shape[0])),
        }
        self.times: Deque[Dict[str, float]] = collections.deque(maxlen=_TIMES_KEPT)

    def run(self, frames: Iterator[Array]) -> Generator[Item, None, None]:
        """Yield each frame with its results, in order. Close this before the source, which a thread may read."""
        items: Iterator[Item] = (Item(frame, None, {}) for frame in frames for _ in range(self.options.repeat))
        with contextlib.ExitStack() as stack:
            for name in self.stages:
                items = self._through(name, items)
                if self.options.overlap:
                    items = _ahead(items, stack.enter_context(ThreadPoolExecutor(1)))
            for count, item in enumerate(items, 1):
                self.times.append(item.milliseconds)
                if count % self.options.repeat == 0:
                    yield item

    def _through(self, name: str, items: Iterator[Item]) -> Iterator[Item]:
        for item in items:
            start = time.perf_counter()
            value = self.stages[name](item)
            yield Item(item.frame, value, {**item.milliseconds, name: 1000 * (time.perf_counter() - start)})

    def latency(self) -> str:
        warm = list(self.times)[1:]
        runs = warm or list(self.times)
        stages = ", ".join(f"{name} {statistics.median(run[name] for run in runs):.1f}" for name in self.stages)
        method = f"median of {len(warm)} after the first run" if warm else "one cold run; try --repeat 20"
        return f"Latency: {statistics.median(sum(run.values()) for run in runs):.1f} ms ({stages}); {method}."


def _ahead(items: Iterator[Item], thread: ThreadPoolExecutor) -> Iterator[Item]:
    """Yield the items, while the thread makes the next one."""

    def take() -> Any:
        return next(items, None)

    item = thread.submit(take).result()
    while item is not None:
        coming = thread.submit(take)
        yield item
        item = coming.result()
