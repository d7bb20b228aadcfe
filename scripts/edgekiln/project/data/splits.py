"""Finds a data set's splits: by its data.yaml, or else by the names of its folders."""

from contextlib import suppress
from pathlib import PurePosixPath

from edgekiln.datasets.files import PICTURE_TREES, SPLITS
from edgekiln.errors import KilnError
from edgekiln.project.data.data_yaml import SUFFIXES, DataYaml
from edgekiln.project.data.layout import Layout
from edgekiln.project.data.trees import Tree

_USUAL_NAMES = ("data", "dataset")


def find_layout(tree: Tree) -> Layout | None:
    """Return None for a folder of pictures with no splits."""
    if tree.is_file(tree.start):
        return _of_a_file(tree)
    folder = tree.start
    while not (layout := _described(tree, folder) or _by_folders(tree, folder)):
        inner = tree.subfolders(folder)
        if len(inner) != 1 or len(inner[0].parts) > len(tree.start.parts) + 3:
            return None
        folder = inner[0]  # an archive often holds one folder, with the data set in it
    return layout


def pictures_folder(tree: Tree, folder: PurePosixPath) -> PurePosixPath:
    """Where there is an images/ folder, masks and previews may lie beside it."""
    inner = (each for each in tree.subfolders(folder) if each.name in PICTURE_TREES)
    return next(inner, folder)


def _of_a_file(tree: Tree) -> Layout:
    if tree.given.url:
        raise KilnError(
            f"--data: {tree.given.shown} is not an archive. A URL must lead to a zip or tar of the data set."
        )
    if tree.start.suffix.lower() not in SUFFIXES:
        raise KilnError(
            f"--data: {tree.given.shown} is not a data.yaml, a folder, or a zip or tar archive. A list of pictures "
            "goes after --pictures, and a COCO JSON file after --labels."
        )
    return DataYaml(tree, tree.start).layout()


def _described(tree: Tree, folder: PurePosixPath) -> Layout | None:
    files = [each for each in tree.children(folder) if each.suffix.lower() in SUFFIXES and tree.is_file(each)]
    if usual := [each for each in files if each.stem.lower() in _USUAL_NAMES]:
        return DataYaml(tree, usual[0]).layout()
    found = {}
    for file in files:
        with suppress(KilnError):  # it may be any other YAML file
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
        train, valid = ([path] * tree.is_file(path) for path in (lists / "train.txt", lists / "val.txt"))
        if train and valid:
            return Layout(train, valid)
    for parent in dict.fromkeys([folder, pictures_folder(tree, folder)]):
        inner = {each.name.lower(): each for each in tree.subfolders(parent)}
        train, valid, test = ([inner[name] for name in names if name in inner][:1] for names in SPLITS.values())
        found = [*train, *valid, *test]
        # One such name among others is more likely a class: a set of vehicles has a folder called train.
        if len(found) > 1 or (found and len(inner) == 1):
            train, valid = ([pictures_folder(tree, each) for each in split] for split in (train, valid or test))
            return Layout(train, valid)
    return None
