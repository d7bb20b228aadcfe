"""An order of pictures in which any first few come from all the folders, and so from all the classes."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from edgekiln.text import portable_name


def across_folders(names: Iterable[str], *, sparing: bool = False) -> list[str]:
    """Return each folder's first picture, then each one's second, and so on.

    The folders take turns in the order of their names' digests: of 1,000 classes, the first 100 by name may all be
    animals. With `sparing`, the last fifth of each folder comes last, so that a small class keeps some for the gate.
    """
    folders = defaultdict(list)
    for name in sorted(names, key=portable_name):
        folders[portable_name(posixpath.dirname(name))].append(name)
    turns: dict[str, tuple[bool, int, bytes]] = {}
    for folder, members in folders.items():
        digest, kept = hashlib.sha256(folder.encode()).digest(), len(members) - len(members) // 5
        turns |= {name: (sparing and rank >= kept, rank, digest) for rank, name in enumerate(members)}
    return sorted(turns, key=turns.__getitem__)
