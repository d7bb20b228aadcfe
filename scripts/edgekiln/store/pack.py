"""A .tar.gz whose bytes depend only on the files' names, content and executable bits."""

import gzip
import stat
import tarfile
from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.store.atomic import staged_file

MTIME = 946_684_800  # 2000-01-01. GNU tar warns about a time of 0.


def pack(folder: Path, archive: Path, top_name: str) -> None:
    """Archive the content of `folder` under the folder name `top_name`."""
    with (
        staged_file(archive) as staged,
        staged.open("wb") as file,
        # Weights hold almost no repeats, so a higher level costs time and gains nothing.
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar,
    ):
        for path in [folder, *sorted(folder.rglob("*"))]:
            _add(tar, path, (top_name / path.relative_to(folder)).as_posix())


def _add(tar: tarfile.TarFile, path: Path, name: str) -> None:
    status, info = path.lstat(), tarfile.TarInfo(name)
    info.mtime = MTIME
    if stat.S_ISDIR(status.st_mode):
        info.type, info.mode = tarfile.DIRTYPE, 0o755
        tar.addfile(info)
    elif stat.S_ISREG(status.st_mode):
        info.size, info.mode = status.st_size, 0o755 if status.st_mode & stat.S_IXUSR else 0o644
        with path.open("rb") as file:
            tar.addfile(info, file)
    else:
        raise KilnError(f"{path} is a link or a device, and an archive holds only plain files. Replace it by a copy.")
