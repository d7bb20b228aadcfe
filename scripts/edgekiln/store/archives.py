"""Reading zip and tar archives that anyone may have made."""

import bz2
import gzip
import logging
import lzma
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from edgekiln.errors import KilnError, did_you_mean
from edgekiln.store.atomic import NO_ROOM, explaining_full_disk, make_executable, staged_file, staged_folder

log = logging.getLogger(__name__)

MAX_MEMBERS = 1_000_000
MAX_READ_BYTES = 2 << 30  # Of one member, into memory.
# An archive may expand to FREE_BYTES, plus MAX_RATIO times its own size.
FREE_BYTES = 512 << 20
MAX_RATIO = 100

DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError, OSError)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    mode: int
    open: Callable[[], Any] | None  # None for a link or a device.


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise KilnError(
            f"{path} could not be read as a zip or tar archive ({reason}).\n"
            "It may be cut short, damaged or another kind of file. Get it again."
        ) from None


def _check_expansion(path: Path, expanded: int, archive_size: int) -> None:
    limit = FREE_BYTES + MAX_RATIO * archive_size
    if expanded > limit:
        raise KilnError(
            f"{path} has {archive_size:,} bytes, but expands to more than the limit of {limit:,}.\n"
            "If you trust it, unpack it yourself and name the unpacked files."
        )


def _zip_members(path: Path, stack: ExitStack) -> Iterator[_Member]:
    archive = stack.enter_context(zipfile.ZipFile(path))
    for info in archive.infolist():
        name, mode = info.filename.replace("\\", "/"), info.external_attr >> 16
        if info.flag_bits & 1:
            raise KilnError(f"{path} is encrypted. Unpack it yourself and name the unpacked files.")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Only these expand within bounds.
            raise KilnError(f"{path} uses zip method {info.compress_type}, not Deflate. Unpack it, or zip it again.")
        if not name.endswith("/"):
            yield _Member(name, info.file_size, mode, None if stat.S_ISLNK(mode) else partial(archive.open, info))


def _plain_tar(path: Path, start: bytes, stack: ExitStack) -> IO[bytes]:
    """A compressed tar can only be read from its start, so expand it once and seek in the copy."""
    decompress = next((function for magic, function in DECOMPRESSORS.items() if start.startswith(magic)), None)
    if decompress is None:
        return stack.enter_context(path.open("rb"))
    plain = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    size = path.stat().st_size
    with decompress(path) as stream:
        while chunk := stream.read(1 << 20):
            plain.write(chunk)
            _check_expansion(path, plain.tell(), size)
    plain.seek(0)
    return plain


def _tar_members(plain: IO[bytes]) -> Iterator[_Member]:
    archive = tarfile.TarFile(fileobj=plain, encoding="utf-8")
    for info in archive:
        if info.size < 0:
            raise tarfile.ReadError("a member has a negative size")
        if not info.isdir():
            yield _Member(info.name, info.size, info.mode, partial(archive.extractfile, info) if info.isreg() else None)
    # tarfile takes a damaged or missing header for the end of the archive.
    plain.seek(archive.offset)
    if plain.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it has no proper end")


def _index(path: Path, members: Iterator[_Member]) -> dict[str, _Member]:
    index: dict[str, _Member] = {}
    expanded, size = 0, path.stat().st_size
    for member in members:
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts or not name.parts or "\0" in member.name:
            raise KilnError(f"{path} holds {member.name!r}, which points outside the archive. Do not trust this file.")
        if str(name) in index:
            raise KilnError(f"{path} holds {member.name!r} twice. Make the archive again, with one of each file.")
        if len(index) == MAX_MEMBERS:
            raise KilnError(f"{path} holds more than the limit of {MAX_MEMBERS:,} files. Use a part of it.")
        expanded += member.size
        _check_expansion(path, expanded, size)
        index[str(name)] = member
    return index


class Archive:
    """The regular files of an archive, by their names with `/` between folders. `open_archive` makes one."""

    def __init__(self, path: Path, members: dict[str, _Member]) -> None:
        self.path = path
        self._members = members

    def names(self) -> list[str]:
        return sorted(name for name, member in self._members.items() if member.open)

    def read(self, name: str) -> bytes:
        with self._open(name) as (member, stream):
            if member.size > MAX_READ_BYTES:
                raise KilnError(
                    f"{name} in {self.path} has {member.size:,} bytes, over the limit of {MAX_READ_BYTES:,}. "
                    "Unpack it yourself and name the unpacked file."
                )
            return stream.read(member.size + 1)

    def copy(self, name: str, destination: Path) -> None:
        """Write one member, of any size, to a file."""
        with staged_file(destination) as staged:
            self._write(name, staged)

    def extract(self, folder: Path) -> None:
        """Write every file under `folder`, which must be new or empty. Links are refused: one could lead out of it."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise KilnError(f"{folder} is not an empty folder, so {self.path} was not unpacked there.")
        with staged_folder(folder) as staged:
            for name, member in self._members.items():
                self._write(name, staged / name)
                if member.mode & stat.S_IXUSR:
                    make_executable(staged / name)

    def _write(self, name: str, file: Path) -> None:
        with self._open(name) as (_, stream):
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as output:
                shutil.copyfileobj(stream, output, 1 << 20)

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[_Member, IO[bytes]]]:
        member = self._members.get(str(PurePosixPath(name)))
        if member is None:
            namesakes = [other for other in self._members if other.endswith("/" + PurePosixPath(name).name)]
            hint = f" Did you mean '{namesakes[0]}'?" if namesakes else did_you_mean(name, self.names()[:10_000])
            raise KilnError(f"{self.path} has no file {name!r} among its {len(self._members):,}.{hint}")
        if member.open is None:
            raise KilnError(f"{name!r} in {self.path} is a link or a device. Make the archive of plain files only.")
        with _explaining_damage(self.path), member.open() as stream:
            yield member, stream


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Open a zip, or a tar that is plain, gzip, bzip2 or xz. The content decides, not the file's name."""
    with ExitStack() as stack:
        with explaining_full_disk(Path(tempfile.gettempdir())), _explaining_damage(path):
            start = _start(path)
            is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
            index = _index(path, _zip_members(path, stack) if is_zip else _tar_members(_plain_tar(path, start, stack)))
        if links := sum(member.open is None for member in index.values()):
            log.warning("%s holds %d links or devices, which are not read", path.name, links)
        yield Archive(path, index)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(tarfile.BLOCKSIZE)


def is_archive(path: Path) -> bool:
    """Whether the file starts as an archive does. Downloads have no suffix to go by."""
    if not path.is_file():
        return False
    start = _start(path)
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06", *DECOMPRESSORS)) or start[257:262] == b"ustar"
