"""Looks for the labels of some pictures, where labelling tools put them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from edgekiln.datasets.coco_labels import ROBOFLOW_FILE
from edgekiln.datasets.files import PICTURE_TREES
from edgekiln.project.data.trees import Disk, Place, Tree

Pictures = Mapping[PurePosixPath, Sequence[PurePosixPath]]  # by the folder or list that gave them

_PICTURE_TREES = {name.lower() for name in PICTURE_TREES}
_TEXT_TREES, _XML_TREES = ("labels", "Labels"), ("Annotations", "annotations", "labels")


def find_labels(tree: Tree, pictures: Pictures, *, expected: bool) -> Place | None:
    """Try .txt files, then Roboflow's COCO file, then Pascal VOC XML.

    Unless labels are `expected`, files that merely lie near the pictures count only if most pictures have one.
    """
    (first, *others), in_folders = pictures, list(_in_folders(tree, pictures))
    if found := _one_each(tree, in_folders, ".txt", _TEXT_TREES, expected):
        is_one_list = isinstance(tree, Disk) and tree.is_file(first) and not others
        # A list names the .txt files that are beside its pictures or in a tree called labels.
        if is_one_list and all(_is_found_by_a_list(each, in_folders) for each in found):
            return tree.place([first])
        return tree.place(found)
    if found := _coco_files(tree, in_folders):
        is_one_file = isinstance(tree, Disk) and len(found) == 1
        return tree.place(found if is_one_file else _outermost([file.parent for file in found]))
    found = _one_each(tree, in_folders, ".xml", _XML_TREES, expected)
    return tree.place(found) if found else None


def _in_folders(tree: Tree, pictures: Pictures) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
    """Each picture, after the folder that was named for it, or its own if a list gave it."""
    for source, files in pictures.items():
        is_folder = tree.is_folder(source)
        yield from ((source if is_folder else file.parent, file) for file in files)


def _one_each(
    tree: Tree,
    pictures: Sequence[tuple[PurePosixPath, PurePosixPath]],
    suffix: str,
    trees: Sequence[str],
    expected: bool,
) -> list[PurePosixPath]:
    """Return the folders that hold a label file for each picture, or nothing if there are too few."""
    folders, count, is_sure = [], 0, expected
    places: dict[tuple[PurePosixPath, PurePosixPath], list[tuple[PurePosixPath, PurePosixPath, bool]]] = {}
    for top, picture in pictures:
        if (key := (top, picture.parent)) not in places:
            places[key] = [each for each in _places(*key, trees) if tree.is_folder(each[1])]
        for source, folder, is_parallel in places[key]:
            if tree.is_file(folder / (picture.stem + suffix)):
                folders.append(source)
                count, is_sure = count + 1, is_sure or is_parallel
                break
    return _outermost(folders) if is_sure or count > len(pictures) / 2 else []


def _places(
    top: PurePosixPath, folder: PurePosixPath, trees: Sequence[str]
) -> Iterator[tuple[PurePosixPath, PurePosixPath, bool]]:
    """For the pictures of `folder`: a source to name, the folder in it with their labels, and if that is parallel."""
    for name in trees:
        if parallel := _parallel(folder, name):
            yield (top if parallel.is_relative_to(top) else _parallel(top, name) or top), parallel, True
    yield top, folder, False
    for source in (each / name for each in (top.parent, top) for name in trees):
        yield source, source / folder.relative_to(top), False


def _parallel(folder: PurePosixPath, name: str) -> PurePosixPath | None:
    """The same path with its last images/ replaced, as Ultralytics finds labels."""
    parts = folder.parts
    found = [index for index, part in enumerate(parts) if part.lower() in _PICTURE_TREES]
    return PurePosixPath(*parts[: found[-1]], name, *parts[found[-1] + 1 :]) if found else None


def _is_found_by_a_list(labels: PurePosixPath, pictures: Sequence[tuple[PurePosixPath, PurePosixPath]]) -> bool:
    folders = {folder for folder, _ in pictures}
    exact = (folder for folder in folders if set(folder.parts) & set(PICTURE_TREES))
    return labels in folders or any(labels == _parallel(folder, "labels") for folder in exact)


def _coco_files(tree: Tree, pictures: Sequence[tuple[PurePosixPath, PurePosixPath]]) -> list[PurePosixPath]:
    folders = {picture.parent for _, picture in pictures}
    folders |= {folder.parent for folder in folders if folder.name.lower() in _PICTURE_TREES}
    return [folder / ROBOFLOW_FILE for folder in sorted(folders) if tree.is_file(folder / ROBOFLOW_FILE)]


def _outermost(folders: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    distinct = set(folders)
    return sorted(folder for folder in distinct if distinct.isdisjoint(folder.parents))
