"""Finds a build's inputs again, by their digests."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from edgekiln.config import machine
from edgekiln.datasets.files import Folder
from edgekiln.errors import KilnError
from edgekiln.plan.project import LOCK_FILE
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.store.archives import is_archive, open_archive
from edgekiln.store.sources import SourceFile, fetch
from edgekiln.store.urls import file_name


class Finder:
    """Looks in some folders and the mirrors that are folders, and only then in the cache and on the network."""

    def __init__(self, folders: Sequence[Path], scratch: Path) -> None:
        mirrors = [Path(mirror).expanduser() for mirror in machine.mirrors() if "://" not in mirror]
        self.folders, self.scratch = [folder.absolute() for folder in (*folders, *mirrors)], scratch
        self.files = [folder / name for folder in self.folders for name in sorted(Folder(folder).names())]
        self._by_name: dict[str, list[Path]] = {}
        for file in self.files:
            self._by_name.setdefault(file.name, []).append(file)
        self._by_digest: dict[str, Path] = {}
        self._read: set[Path] = set()
        self._rest = iter(self.files)

    def nearby(self, digest: str, name: str) -> Path | None:
        """A file in the folders, whatever it is called now. Namesakes are tried first, and none is read twice."""
        for files in (iter(self._named(name, digest)), self._rest):
            while digest not in self._by_digest and (file := next(files, None)):
                if file not in self._read and file.is_file() and os.access(file, os.R_OK):
                    self._by_digest.setdefault(file_digest(file), file)
                self._read.add(file)
        return self._by_digest.get(digest)

    def source(self, digest: str, recorded: Mapping[str, Any]) -> Path:
        """The file of a source in the manifest's config. Raises KilnError, with what was tried."""
        name, member, urls = source_name(recorded), recorded.get("member"), tuple(recorded.get("urls", ()))
        if found := self.nearby(digest, member or name):
            return found
        file = self.scratch / digest / (PurePosixPath(member or name).name.lstrip(".") or "file")
        file.parent.mkdir(parents=True, exist_ok=True)
        for archive in self._archives(recorded, name) if member else ():
            with suppress(KilnError), open_archive(archive) as opened:
                opened.copy(str(member), file)
                if file_digest(file) == digest:
                    return file
        sha256, md5 = (recorded.get("sha256"), recorded.get("md5")) if member else (digest, None)
        sought = f"{member or name} (sha256 {digest})"
        try:
            source = SourceFile(None, urls, sha256, md5, member, name)
            lock_file = self.scratch / LOCK_FILE
            fetch(source, file, cache=machine.cache(), mirrors=machine.mirrors(), lock_file=lock_file, label=name)
        except KilnError as error:
            tried = [line for line in str(error).splitlines() if line.startswith("  ") and ": " in line]
            raise KilnError("\n".join([f"{sought} was not found.", *tried])) from None
        if file_digest(file) != digest:
            raise KilnError(f"{sought} was not found: {name} now holds another file of that name.")
        return file

    def _named(self, *names: str) -> list[Path]:
        return [file for name in names for file in self._by_name.get(PurePosixPath(name).name, [])]

    def _archives(self, recorded: Mapping[str, Any], name: str) -> Iterator[Path]:
        """An archive that was pinned by a lock file has no digest in the manifest, so any download may be it."""
        yield from self._named(name)
        if recorded.get("sha256"):
            yield from filter(None, [self.nearby(recorded["sha256"], name)])
        elif not recorded.get("md5"):
            yield from filter(is_archive, sorted(machine.cache().glob("downloads/*")))


def source_name(recorded: Mapping[str, Any]) -> str:
    names = (recorded.get("name"), recorded.get("path"), *map(file_name, recorded.get("urls", ())))
    return PurePosixPath(next(filter(None, names), "")).name or "file"
