"""Checks that an archive is whole, and holds just what is in the folder that it was packed from."""

import hashlib
from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import CHECKSUMS, file_digest, read_checksums
from edgekiln.store.archives import open_archive


def verify_archive(archive: Path, folder: Path) -> None:
    """Raise KilnError unless the archive's files are those that the folder's SHA256SUMS lists."""
    expected = read_checksums(folder) | {CHECKSUMS: file_digest(folder / CHECKSUMS)}
    top = archive.name.removesuffix(".tar.gz")
    with open_archive(archive) as opened:
        held = {name.removeprefix(f"{top}/"): hashlib.sha256(opened.read(name)).hexdigest() for name in opened.names()}
    if differing := sorted({name for name, _ in held.items() ^ expected.items()}):
        raise KilnError(f"{archive} is not what was built: {differing[0]} is changed, missing or extra.")
