"""Finds a data set's splits: by its data.yaml, or else by the names of its folders."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from edgekiln.datasets.files import PICTURE_TREES, split_of
from edgekiln.errors import KilnError
from edgekiln.project.data.data_yaml import DARKNET_SUFFIX, YAML_SUFFIXES, DataYaml
from edgekiln.project.data.layout import Layout
from edgekiln.project.data.trees import Tree

_SUFFIXES = (*YAML_SUFFIXES, DARKNET_SUFFIX)
_USUAL_NAMES = ("data", "dataset")
_MOST_WRAPPERS = 3  # folders that hold only the next one
_SPLITS = ("train", "val", "test")


def find_layout(tree: Tree) -> Layout | None:
    """Return None for a folder of pictures with no splits."""
    if tree.is_file(tree.start):
        return _of_a_file(tree)
    folder = tree.start
    while not (layout := _described(tree, folder) or _by_folders(tree, folder)):
        inner = tree.subfolders(folder)
        if len(inner) != 1 or len(inner[0].parts) > len(tree.start.parts) + _MOST_WRAPPERS:
            return None
        folder = inner[0]  # an archive often holds one folder, with the data set in it
    return layout


def pictures_folder(tree: Tree, folder: PurePosixPath) -> PurePosixPath:
    """Where there is an images/ folder, masks and previews may lie beside it."""
    inner = (each for each in tree.subfolders(folder) if each.name in PICTURE_TREES)
    return next(inner, folder)


def without_masks(tree: Tree, folder: PurePosixPath) -> PurePosixPath:
    """Return JPEGImages/ if a folder is one Pascal VOC set, at any depth. Its masks have the pictures' names."""
    inner = folder
    for _ in range(_MOST_WRAPPERS + 1):
        if tree.is_folder(inner / "JPEGImages"):
            return inner / "JPEGImages"
        if not tree.is_folder(inner) or len(subfolders := tree.subfolders(inner)) != 1:
            break
        inner = subfolders[0]
    return folder


def _of_a_file(tree: Tree) -> Layout:
    if tree.given.url:
        raise KilnError(
            f"--data: {tree.given.shown} is not an archive. A URL must lead to a zip or tar of the data set."
        )
    if tree.start.suffix.lower() not in _SUFFIXES:
        raise KilnError(
            f"--data: {tree.given.shown} is not a data.yaml, a folder, or a zip or tar archive. A list of pictures "
            "goes after --pictures, and a COCO JSON file after --labels."
        )
    return DataYaml(tree, tree.start).layout()


def _described(tree: Tree, folder: PurePosixPath) -> Layout | None:
    files = [each for each in tree.children(folder) if each.suffix.lower() in _SUFFIXES and tree.is_file(each)]
    if usual := [each for each in files if each.stem.lower() in _USUAL_NAMES and each.suffix != DARKNET_SUFFIX]:
        return DataYaml(tree, usual[0]).layout()
    found = {}
    for file in files:
        with suppress(KilnError):  # it may be any other file
            if (described := DataYaml(tree, file)).has_splits:
                found[file.name] = described
    if len(found) > 1:
        raise KilnError(
            f"{tree.shown(folder)} has both {' and '.join(list(found)[:2])}. Give --data the one that you mean, after "
            "unpacking it if it is in an archive."
        )
    return next((each.layout() for each in found.values()), None)


def _by_folders(tree: Tree, folder: PurePosixPath) -> Layout | None:
    """train/ and valid/, images/train/ and images/val/, or Pascal VOC's lists."""
    if tree.is_folder(lists := folder / "ImageSets/Main"):
        train, valid, test = _by_split([each for each in tree.children(lists) if each.suffix == ".txt"])
        if train and (valid or test):
            return Layout(train, valid or test)
    for parent in dict.fromkeys([folder, pictures_folder(tree, folder)]):
        inner = tree.subfolders(parent)
        train, valid, test = _by_split(inner)
        found = [*train, *valid, *test]
        # One such name among others is more likely a class: a set of vehicles has a folder called train.
        if len(found) > 1 or (found and len(inner) == 1):
            train, valid = ([pictures_folder(tree, each) for each in split] for split in (train, valid or test))
            return Layout(train, valid)
    return None


def _by_split(paths: Sequence[PurePosixPath]) -> list[list[PurePosixPath]]:
    """For each split, the first of these that is named after it, if any."""
    return [[each for each in paths if split_of(each.name.removesuffix(".txt")) == split][:1] for split in _SPLITS]
