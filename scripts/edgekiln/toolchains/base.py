"""What every toolchain offers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class CommandResult(NamedTuple):
    returncode: int
    output: str  # stdout and stderr together.


class Toolchain(Protocol):
    def describe(self) -> str:
        """A few words for messages. They may name a host, so they do not belong in an output file."""

    def check(self) -> None:
        """Raise KilnError, quickly, if the runtime, image or host is missing. Never pulls an image."""

    def identity(self) -> str:
        """The digest of the image, or "" where there is none."""

    def run(self, folder: Path, command: Sequence[str], *, timeout: float) -> CommandResult:
        """Run `command` in `folder`, with a TMPDIR of its own, and log its output line by line.

        Afterwards `folder` holds what the command left in it. A command that fails gives a Result (127 if its
        program is missing). KilnError means that it ran out of time, or that the toolchain itself failed.
        """
