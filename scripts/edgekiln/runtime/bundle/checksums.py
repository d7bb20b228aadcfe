"""SHA256SUMS, in the form that `sha256sum -c` reads."""

import hashlib
import re
import sys
from pathlib import Path, PurePosixPath
from typing import IO, Dict, List, Mapping, NamedTuple

from ..errors import KilnError

CHECKSUMS = "SHA256SUMS"
_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")
_START_AGAIN = "Unpack the archive again, or copy it again if that does not help."


class Differences(NamedTuple):
    """How a folder differs from its SHA256SUMS."""

    changed: List[str]
    missing: List[str]
    extra: List[str]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with open(path, "rb") as file:
        return stream_digest(file, algorithm)


def stream_digest(stream: IO[bytes], algorithm: str = "sha256") -> str:
    """Hash a stream, as hashlib.file_digest does from Python 3.11 on."""
    digest = hashlib.new(algorithm, usedforsecurity=False) if sys.version_info >= (3, 9) else hashlib.new(algorithm)
    for block in iter(lambda: stream.read(1 << 20), b""):
        digest.update(block)
    return digest.hexdigest()


def list_files(folder: Path) -> List[str]:
    """Every file under a folder but SHA256SUMS itself, as sorted relative paths."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if name != CHECKSUMS)


def write_checksums(folder: Path, digests: Mapping[str, str]) -> None:
    (folder / CHECKSUMS).write_text("".join(f"{digests[name]}  {name}\n" for name in sorted(digests)), encoding="utf-8")


def read_checksums(folder: Path) -> Dict[str, str]:
    path = folder / CHECKSUMS
    try:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}. {_START_AGAIN}") from None
    digests = {}
    for number, line in enumerate(lines or [""], 1):
        match = _LINE.fullmatch(line)
        if not match or match.group(2).startswith("/") or ".." in PurePosixPath(match.group(2)).parts:
            raise KilnError(f"{path}, line {number}, is not a checksum and a file of this folder. {_START_AGAIN}")
        digests[match.group(2)] = match.group(1)
    return digests


def compare(folder: Path) -> Differences:
    digests = read_checksums(folder)
    missing = [name for name in digests if not (folder / name).is_file()]
    changed = [name for name in digests if name not in missing and file_digest(folder / name) != digests[name]]
    return Differences(changed, missing, [name for name in list_files(folder) if name not in digests])


def require_intact(folder: Path, allow_extra: bool = True) -> Differences:
    """Refuse a folder whose files are changed or missing. Extra files are a user's own, unless told otherwise."""
    found = compare(folder)
    faults = found._replace(extra=[]) if allow_extra else found
    lines = [f"  {kind}: {name}" for kind, names in faults._asdict().items() for name in names]
    if lines:
        raise KilnError("\n".join([f"{folder} does not match its {CHECKSUMS}:", *lines, _START_AGAIN]))
    return found
