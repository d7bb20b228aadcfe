"""The toolchain that is installed on this machine."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgekiln.toolchains.base import CommandResult
from edgekiln.toolchains.process import environment, run_process


@dataclass(frozen=True)
class Local:
    path: str | None = None  # The PATH for commands, if not ours.

    def describe(self) -> str:
        return "this machine"

    def check(self) -> None:
        """This machine is always there."""

    def identity(self) -> str:
        return ""

    def run(self, folder: Path, command: Sequence[str], *, timeout: float) -> CommandResult:
        with tempfile.TemporaryDirectory(prefix="edgekiln-", ignore_cleanup_errors=True) as temporary:
            env = environment(self.path) | {"TMPDIR": temporary, "PWD": str(folder.absolute())}
            return run_process(command, what=f"`{' '.join(command)}`", env=env, cwd=folder, timeout=timeout)
