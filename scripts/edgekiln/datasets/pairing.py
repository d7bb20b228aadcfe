"""Which labels belong to which picture."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath

from edgekiln.errors import KilnError
from edgekiln.text import portable_name


class Pairing:
    """Labels and pictures seldom share a root, so they match on the file's name, and then on their folders."""

    def __init__(self, labelled: Iterable[str], pictures: Iterable[str]) -> None:
        self._labelled, self._pictures = _by_last_part(labelled), _by_last_part(pictures)

    def find(self, picture: str) -> str | None:
        """The name among the labelled ones. None if there is none, or it is that of a namesake in another folder."""
        found = [each for each in _nearest(picture, self._labelled) if self._may_own(picture, each)]
        if len(found) > 1:
            raise KilnError(
                f"The labels of {picture} could be {' or '.join(found[:2])}. Give the pictures distinct names."
            )
        if not found:
            return None
        owners = _nearest(found[0], self._pictures)
        if len(owners) > 1:
            raise KilnError(
                f"The labels for {found[0]} could belong to {' or '.join(owners[:2])}. Give the pictures distinct "
                "names, or the labels the same folders."
            )
        return found[0]

    def _may_own(self, picture: str, labelled: str) -> bool:
        owners = _nearest(labelled, self._pictures)
        return not owners or _parts(picture) in map(_parts, owners)


@cache
def _parts(name: str) -> tuple[str, ...]:
    """macOS may store an accent apart from its letter."""
    return PurePosixPath(unicodedata.normalize("NFC", portable_name(name))).parts or ("",)


def _by_last_part(names: Iterable[str]) -> dict[str, set[str]]:
    index = defaultdict(set)
    for name in names:
        index[_parts(name)[-1]].add(name)
    return index


def _nearest(name: str, index: dict[str, set[str]]) -> list[str]:
    """Of the namesakes, those that share the most folders with it."""
    parts = _parts(name)

    def nearness(other: tuple[str, ...]) -> tuple[bool, int]:
        return other == parts, len(set(parts) & set(other))

    near = {other: nearness(_parts(other)) for other in index.get(parts[-1], ())}
    best = max(near.values(), default=None)
    return sorted(other for other in near if near[other] == best)


def share_a_name(labelled: Iterable[str], pictures: Iterable[str]) -> bool:
    """Whether any of the labels could belong to any of the pictures."""
    return not _by_last_part(labelled).keys().isdisjoint(_by_last_part(pictures))
