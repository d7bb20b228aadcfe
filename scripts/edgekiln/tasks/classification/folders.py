"""Finds each picture's true class from the name of its folder."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from edgekiln.datasets.class_names import pair_by_name
from edgekiln.datasets.dataset import Dataset
from edgekiln.runtime.arrays import Array

UNKNOWN = -1
_NUMBERED = re.compile(r"(?:n?\d+)[\s._-]+(.+)")  # 001.Black_footed_Albatross, or n01440764-tench
_SYNSET = re.compile(r"(n\d{8})\s+(.+)")  # ImageNet's "n01440764 tench, Tinca tinca"
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "images"}


class Folders(NamedTuple):
    truths: Array  # each picture's class id, or UNKNOWN
    paired_by: Literal["name", "order"] | None
    unmatched: list[str]  # the folders that look like classes, and are none of the model's


def read_folders(dataset: Dataset, labels: Sequence[str]) -> Folders:
    """Pair folders with classes by name, or else by order, as PyTorch's ImageFolder numbers them."""
    folders = sorted({sample.folder for sample in dataset.samples if sample.folder})
    ids = _by_name(folders, labels)
    paired_by: Literal["name", "order"] = "name"
    folders = [folder for folder in folders if folder in ids or folder.casefold() not in _SPLITS]
    in_order = {folder: index for index, folder in enumerate(folders)}
    if len(ids) < len(folders) == len(labels) and ids.items() <= in_order.items():
        ids, paired_by = in_order, "order"
    truths = np.array([ids.get(sample.folder or "", UNKNOWN) for sample in dataset.samples])
    unmatched = [folder for folder in folders if folder not in ids] if len(folders) > 1 else []
    return Folders(truths, paired_by if ids else None, unmatched)


def _by_name(folders: Sequence[str], labels: Sequence[str]) -> dict[str, int]:
    """A whole name comes first, then a part of one, and then a class's number."""
    ids = {folders[index]: class_id for index, class_id in pair_by_name(folders, labels).items()}
    owners: dict[str, set[int]] = {}
    for class_id, label in enumerate(labels):
        for alias in _aliases(label):
            owners.setdefault(alias, set()).add(class_id)
    aliases = {alias: min(classes) for alias, classes in owners.items() if len(classes) == 1}
    names, class_ids = list(aliases), list(aliases.values())
    for spellings in (folders, [match[1] if (match := _NUMBERED.fullmatch(each)) else each for each in folders]):
        ids = {folders[index]: class_ids[alias] for index, alias in pair_by_name(spellings, names).items()} | ids
    # Folders 1 to N of N classes count from 1, so they are left to be paired by order.
    numbers = {folder: int(folder) for folder in folders if folder.isascii() and folder.isdigit()}
    if len(numbers) == len(folders) > 1 and max(numbers.values()) < len(labels) and not ids:
        return numbers
    return ids


def _aliases(label: str) -> list[str]:
    synset = _SYNSET.fullmatch(label)
    parts = [synset[1], *synset[2].split(",")] if synset else label.split(",")
    return [label, *(part.strip() for part in parts if part.strip())]
