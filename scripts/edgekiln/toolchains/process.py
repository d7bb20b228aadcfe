"""A child process whose output is logged, and which never outlives its time or its parent."""

import logging
import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from edgekiln.errors import KilnError, last_lines
from edgekiln.toolchains.base import CommandResult

log = logging.getLogger(__name__)

KEPT_LINES = 50_000
LONGEST_LINE = 8192
CLEAN_UP_SECONDS = 30


def environment(path: str | None) -> dict[str, str]:
    """Our environment with the user's PATH, and without what would make another Python import our packages."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    variables["PATH"] = variables.get("PATH", os.defpath) if path is None else path
    return variables


@contextmanager
def _process_group(on_abort: Sequence[str], env: Mapping[str, str]) -> Iterator[int]:
    """A new process group that is killed when the block ends, even if it ends by our own SIGKILL.

    Its leader waits on a pipe from us. A line means that all went well; the pipe's end means that it did not.
    """
    leader = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line || "$@"; kill -9 0', "sh", *on_abort],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env,
        process_group=0,
    )
    farewell = b""
    try:
        yield leader.pid
        farewell = b"\n"
    finally:
        with suppress(subprocess.TimeoutExpired):
            leader.communicate(farewell, timeout=CLEAN_UP_SECONDS)
        if leader.returncode != -signal.SIGKILL:
            with suppress(ProcessLookupError):
                os.killpg(leader.pid, signal.SIGKILL)
            leader.wait()


def _collect(stream: IO[str], lines: deque[str], level: int) -> None:
    with stream:
        while line := stream.readline(LONGEST_LINE):
            lines.append(line)
            log.log(level, "%s", line.rstrip())


def run_process(
    command: Sequence[str],
    *,
    what: str,
    env: Mapping[str, str],
    timeout: float,
    cwd: Path | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stdout: IO[bytes] | None = None,
    on_abort: Sequence[str] = (),
    quiet: bool = False,
) -> CommandResult:
    """Run `command`, which messages call `what`. `on_abort` ends whatever a kill of its group would not reach."""
    lines: deque[str] = deque(maxlen=KEPT_LINES)
    try:
        with _process_group(on_abort, env) as group:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                process_group=group,
            )
            arguments = (process.stdout or process.stderr, lines, logging.DEBUG if quiet else logging.INFO)
            reader = threading.Thread(target=_collect, args=arguments, daemon=True)
            reader.start()
            process.wait(timeout)
    except OSError as error:
        return CommandResult(
            127 if isinstance(error, FileNotFoundError) else 126, f"{error.filename}: {error.strerror}\n"
        )
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        reader.join(5)
        raise KilnError(
            f"{what} did not finish within {timeout:g} s, and was stopped. Its last output:\n"
            f"{last_lines(''.join(lines.copy()))}\nIf it was working and not hung, allow it more time."
        ) from None
    reader.join(5)  # A daemon that has left the group may hold the pipe open for ever.
    return CommandResult(process.returncode, "".join(lines.copy()))
