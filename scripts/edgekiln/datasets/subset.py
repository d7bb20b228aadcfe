"""A part of a folder or an archive, such as one split of a data set."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from edgekiln.datasets.files import LIST_SUFFIXES, Files, is_hidden, listed_paths
from edgekiln.errors import KilnError, did_you_mean
from edgekiln.text import decode_text, shortened


class Subset:
    """Some files, those in some folders, and those that some lists name. They keep their names in the whole."""

    def __init__(self, whole: Files, parts: Sequence[str], name: str) -> None:
        self._whole, self._all, self._name = whole, set(whole.names()), name
        self._names = sorted({each for part in parts for each in self._members(part)})

    def names(self) -> list[str]:
        return self._names

    def read(self, name: str) -> bytes:
        return self._whole.read(name)

    def _members(self, part: str) -> list[str]:
        if part in self._all and part.lower().endswith(LIST_SUFFIXES):
            place = f"{self._name}/{part}"
            text = decode_text(self._whole.read(part), place)
            paths = listed_paths(text, PurePosixPath("/", part), place, lambda path: str(path)[1:] in self._all)
            return [str(path)[1:] for path in paths]
        if part in self._all:
            return [part]
        members = [name for name in self._all if part == "." or name.startswith(f"{part}/")]
        if not members:
            folders = sorted({posixpath.dirname(name) for name in self._all if not is_hidden(name)} - {""})
            offer = did_you_mean(part, folders[:10_000]) or f" Its folders are: {shortened(folders) or 'none'}."
            raise KilnError(f"{self._name} has no folder or list '{part}'.{offer}")
        return members
