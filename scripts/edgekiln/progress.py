"""Progress for long loops, as plain log lines that read well on a terminal and in a file."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 5


def progress(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    """Pass the items on, and say every few seconds how far the loop is, as in '40 of 200 pictures scored'."""
    started = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - shown >= _SECONDS_BETWEEN_LINES and done < total:
            log.info("%d of %d %s, about %.0f s to go", done, total, what, (now - started) * (total - done) / done)
            shown = now
