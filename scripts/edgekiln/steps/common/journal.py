"""What a step says: to its log, to the terminal, and to the summary at the end of the build."""

import logging
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from edgekiln.errors import KilnError
from edgekiln.records.files import FAILURE_SUFFIX

_KILLED = "The step was killed before it finished, by a signal or for lack of memory. Run the build again."
_STOPPED = "The step was stopped, by Ctrl-C or another signal. Run the build again, and it goes on from here."


class Journal(logging.Handler):
    """A failure's message is left beside the log. One is written first, in case the step gets no chance to."""

    def __init__(self, log: Path, title: str) -> None:
        super().__init__(logging.INFO)
        self.log, self.title = log, title
        self.failure = log.with_suffix(FAILURE_SUFFIX)
        self.warnings: list[str] = []

    def __enter__(self) -> Self:
        self._write(self.log, "")
        self._write(self.failure, _KILLED)
        logger = logging.getLogger("edgekiln")
        for each in (logger, logging.getLogger("__main__")):
            each.setLevel(logging.INFO)
            each.addHandler(self)
            each.propagate = False
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.failure.unlink(missing_ok=True)
        elif isinstance(error, SystemExit):
            self._write(self.failure, _STOPPED)
        elif isinstance(error, Exception):
            self._write(self.log, "".join(traceback.format_exception(error)), "a")
            self._write(self.failure, self._explain(error))
            print(f"{self.title}: failed: {self._explain(error)}", file=sys.stderr)
            sys.exit(1)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.WARNING:
            self.warnings.append(text)
            text = f"warning: {text}"
        self._write(self.log, f"{text}\n", "a")
        sys.stderr.write(f"{self.title}: {text}\n")

    def _explain(self, error: Exception) -> str:
        if isinstance(error, KilnError):
            return str(error)
        if isinstance(error, MemoryError):
            return "The step ran out of memory. Run with fewer --cores, or use a smaller input size."
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename or 'A file'}: {error.strerror}."
        return f"edgekiln did not expect this: {type(error).__name__}: {error}\nPlease report it, with {self.log}."

    @staticmethod
    def _write(path: Path, text: str, mode: str = "w") -> None:
        # On a full disk, the terminal still gets the message.
        with suppress(OSError), path.open(mode, encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
