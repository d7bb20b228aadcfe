"""The toolchain on another machine: copy the folder there, run, and bring back what changed.

The remote folder holds `work` (the copy), `tmp`, `sums` (a checksum of each large file as it arrived) and `same`
(a mark for each of those that the command left alone, and that therefore need not travel back).
"""

import logging
import secrets
import shlex
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from edgekiln.errors import KilnError, last_lines
from edgekiln.toolchains.base import CommandResult
from edgekiln.toolchains.remote import Remote

log = logging.getLogger(__name__)

LARGE_BYTES = 1 << 20
MOST_LARGE_FILES = 100  # Their names must fit on a command line.
TRANSFER_SECONDS = 1800
START = "edgekiln-archive-follows"  # Login scripts may print before it.
SUM = 'sum() { [ -f "$1" ] && cksum <"$1" && { [ ! -x "$1" ] || echo x; }; } 2>/dev/null'


@dataclass(frozen=True)
class Ssh:
    remote: Remote

    def describe(self) -> str:
        return f"ssh host {self.remote.host}"

    def check(self) -> None:
        self.remote.check()

    def identity(self) -> str:
        return ""

    def run(self, folder: Path, command: Sequence[str], *, timeout: float) -> CommandResult:
        folder = folder.resolve()
        place = f'"${{TMPDIR:-/tmp}}"/edgekiln-{secrets.token_hex(8)}'
        remove = f"chmod -R u+w {place} 2>/dev/null; rm -rf {place}"
        large = _large_files(folder)
        try:
            log.info("Copying the files to %s", self.remote.host)
            self.remote.upload(folder, f"{place}/work", timeout=TRANSFER_SECONDS)
            script = _run_script(place, large, command)
            result = self.remote.shell(script, what=f"`{' '.join(command)}`", timeout=timeout, on_abort=remove)
            self._bring_back(_return_script(place, large, remove), folder, large)
        except (KilnError, OSError) as error:
            with suppress(KilnError):
                self.remote.exchange(remove, what="The clean-up", timeout=20, quiet=True)
            if isinstance(error, OSError):
                raise KilnError(f"Could not copy {folder} to or from {self.remote.host}: {error}") from None
            raise
        return result

    def _bring_back(self, script: str, folder: Path, large: list[str]) -> None:
        """Only a complete answer replaces the folder."""
        with (
            tempfile.TemporaryDirectory(prefix=".edgekiln-", dir=folder.parent) as name,
            tempfile.TemporaryFile(dir=name) as stream,
        ):
            staging = Path(name)
            sent = self.remote.exchange(script, what="The download", timeout=TRANSFER_SECONDS, stdout=stream)
            if sent.returncode:
                raise KilnError(f"{self.remote.host} could not send the results:\n{last_lines(sent.output)}")
            try:
                _unpack(stream, staging / "new")
            except (tarfile.TarError, KeyError) as error:
                raise KilnError(f"The results from {self.remote.host} are damaged ({error}). Run again.") from None
            work = staging / "new" / "work"
            shutil.copymode(folder, work)
            for number, file in enumerate(large):
                if (staging / "new" / "same" / str(number)).exists():
                    (folder / file).rename(work / file)
            folder.rename(staging / "old")
            work.rename(folder)


def _large_files(folder: Path) -> list[str]:
    sizes = {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}
    largest = sorted(sizes, key=lambda path: -sizes[path])[:MOST_LARGE_FILES]
    return [str(path.relative_to(folder)) for path in largest if sizes[path] >= LARGE_BYTES]


def _run_script(place: str, large: list[str], command: Sequence[str]) -> str:
    steps = [SUM, f"cd {place} && mkdir tmp sums same || exit"]
    steps += [f"sum {shlex.quote('work/' + file)} >sums/{number}" for number, file in enumerate(large)]
    steps += ['export TMPDIR="$PWD/tmp"', f"cd work && exec {shlex.join(command)}"]
    return "; ".join(steps)


def _return_script(place: str, large: list[str], remove: str) -> str:
    steps = [SUM, f"trap {shlex.quote('cd /; ' + remove)} EXIT", f"cd {place} || exit"]
    for number, file in enumerate(large):
        path, before = shlex.quote("work/" + file), f"sums/{number}"
        steps.append(f'[ -s {before} ] && [ "$(sum {path})" = "$(cat {before})" ] && rm -f {path} && : >same/{number}')
    return "; ".join([*steps, f"echo {START}", "tar -cf - work same"])


def _unpack(stream: IO[bytes], folder: Path) -> None:
    """Write folders and plain files only, so that nothing a host sends can land outside `folder`."""
    stream.seek(0)
    while (line := stream.readline()) and not line.endswith(f"{START}\n".encode()):
        pass
    with tarfile.TarFile(fileobj=stream, encoding="utf-8") as archive:
        for info in archive:
            name = PurePosixPath(info.name)
            if name.is_absolute() or ".." in name.parts:
                raise tarfile.ReadError(f"{info.name!r} points outside the folder")
            if info.isdir():
                (folder / name).mkdir(parents=True, exist_ok=True)
            elif (info.isreg() or info.islnk()) and (content := archive.extractfile(info)):
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file, 1 << 20)
                (folder / name).chmod(0o755 if info.mode & 0o100 else 0o644)
            else:
                log.warning("%s is a link or a device, and was not brought back", info.name.removeprefix("work/"))
    if not (folder / "work").is_dir():
        raise tarfile.ReadError("they are not an archive of the folder")
