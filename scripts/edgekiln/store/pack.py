"""A .tar.gz whose bytes depend only on the files' names, content and executable bits."""

import stat
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.store.atomic import staged_file

MTIME = 946_684_800  # 2000-01-01. GNU tar warns about a time of 0.


def pack(folder: Path, archive: Path, top_name: str) -> None:
    """Archive the content of `folder` under the folder name `top_name`."""
    # Weights hold almost no repeats but runs of zeros, so a search for others costs time and gains nothing.
    # With these window bits zlib writes the gzip header itself, with no name and no time.
    compressor = zlib.compressobj(level=1, wbits=16 + zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_RLE)
    paths = [folder, *sorted(folder.rglob("*"))]
    with staged_file(archive) as staged, staged.open("wb") as output:
        for path in paths:
            for block in _member(path, (top_name / path.relative_to(folder)).as_posix()):
                output.write(compressor.compress(block))
        output.write(compressor.compress(bytes(2 * tarfile.BLOCKSIZE)) + compressor.flush())


def _member(path: Path, name: str) -> Iterator[bytes]:
    status = path.lstat()
    info = tarfile.TarInfo(name)
    info.mtime = MTIME
    if stat.S_ISDIR(status.st_mode):
        info.type, info.mode = tarfile.DIRTYPE, 0o755
    elif stat.S_ISREG(status.st_mode):
        info.size, info.mode = status.st_size, 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    else:
        raise KilnError(f"{path} is a link or a device, and an archive holds only plain files. Replace it by a copy.")
    yield info.tobuf(tarfile.GNU_FORMAT, "utf-8")
    if info.isreg():
        with path.open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")
        yield bytes(-info.size % tarfile.BLOCKSIZE)
