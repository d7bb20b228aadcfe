"""Looks for the labels of some pictures, where labelling tools put them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from edgekiln.datasets.coco_labels import coco_documents, listed_files
from edgekiln.datasets.file_kinds import kind_of_file
from edgekiln.datasets.files import PICTURE_TREES, split_of
from edgekiln.datasets.opening import EXPORT_AGAIN, SET_FILES, UNREAD_FORMATS
from edgekiln.datasets.pairing import share_a_name
from edgekiln.project.data.class_lists import find_class_list
from edgekiln.project.data.classes import Classes
from edgekiln.project.data.trees import Disk, Place, Tree

log = logging.getLogger(__name__)

Pictures = Mapping[PurePosixPath, Sequence[PurePosixPath]]  # by the folder or list that gave them

_PICTURE_TREES = {name.lower() for name in PICTURE_TREES}
_TEXT_TREES, _XML_TREES = ("labels", "Labels"), ("Annotations", "annotations", "labels")


class FoundLabels(NamedTuple):
    place: Place | None
    classes: Classes | None = None  # from a list beside .txt labels


def find_labels(tree: Tree, pictures: Pictures, *, expected: bool) -> FoundLabels:
    """Try .txt files, then COCO JSON, then Pascal VOC XML.

    Unless labels are `expected`, files that merely lie near the pictures count only if most pictures have one.
    """
    (first, *others), in_folders = pictures, list(_in_folders(tree, pictures))
    if found := _one_each(tree, in_folders, ".txt", _TEXT_TREES, expected):
        # A list names the .txt files that are beside its pictures or in a tree called labels.
        is_one_list = isinstance(tree, Disk) and tree.is_file(first) and not others
        by_list = is_one_list and all(_is_found_by_a_list(each, in_folders) for each in found)
        folders = (folder for top, each in in_folders for _, folder, _ in _places(top, each.parent, _TEXT_TREES))
        classes = find_class_list(tree, next(filter(tree.is_folder, folders)))
        return FoundLabels(tree.place([first] if by_list else found), classes)
    nearby = _files_nearby(tree, [picture for _, picture in in_folders])
    found = _coco_files(tree, nearby) or _one_each(tree, in_folders, ".xml", _XML_TREES, expected)
    if not found:
        _warn_of_other_formats(tree, list(nearby))
    return FoundLabels(tree.place(found) if found else None)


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


def _files_nearby(tree: Tree, pictures: Sequence[PurePosixPath]) -> dict[PurePosixPath, list[PurePosixPath]]:
    """Files that may hold the labels of many pictures, each with the pictures that it is near."""
    by_folder: dict[PurePosixPath, list[PurePosixPath]] = {}
    for picture in pictures:
        by_folder.setdefault(picture.parent, []).append(picture)
    nearby: dict[PurePosixPath, list[PurePosixPath]] = {}
    for folder, members in by_folder.items():
        own = {picture.stem for picture in members}
        files = [each for place in _folders_nearby(tree, folder) for each in tree.children(place)]
        for file in files:
            if file.name.lower().endswith(SET_FILES) and tree.is_file(file) and _may_be_for(file, folder):
                nearby.setdefault(file, []).extend([] if file.stem in own else members)
    return nearby


def _folders_nearby(tree: Tree, pictures: PurePosixPath) -> Iterator[PurePosixPath]:
    """The pictures' own, those above it while they are an export's own, and the annotations/ of each."""
    for folder in (pictures, *pictures.parents):
        yield from filter(tree.is_folder, (folder, folder / "annotations"))
        if not ({folder.name.lower(), folder.parent.name.lower()} & _PICTURE_TREES or split_of(folder.name)):
            return


def _may_be_for(file: PurePosixPath, pictures: PurePosixPath) -> bool:
    """instances_train.json is not for the pictures in val/, even if they have the same names."""
    own, theirs = split_of(file.stem.rpartition("_")[2]), set(map(split_of, pictures.parts[-2:])) - {None}
    return not own or not theirs or own in theirs


def _coco_files(tree: Tree, nearby: Mapping[PurePosixPath, Sequence[PurePosixPath]]) -> list[PurePosixPath]:
    """Those that name at least one of the pictures that they are near."""

    def read(file: str) -> bytes:
        return tree.on_disk(PurePosixPath(file)).read_bytes()

    def names_one(file: str) -> bool:
        return share_a_name(listed_files(read(file)), map(str, nearby[PurePosixPath(file)]))

    pictures = {picture.name for each in nearby.values() for picture in each}
    return sorted(PurePosixPath(each) for each in coco_documents(map(str, nearby), pictures, read) if names_one(each))


def _warn_of_other_formats(tree: Tree, files: Sequence[PurePosixPath]) -> None:
    for file in files[:5]:
        if (kind := kind_of_file(tree.on_disk(file))) in UNREAD_FORMATS:
            log.warning("%s is %s, which edgekiln does not read. %s", tree.shown(file), kind.value, EXPORT_AGAIN)
            return


def _outermost(folders: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    distinct = set(folders)
    return sorted(folder for folder in distinct if distinct.isdisjoint(folder.parents))
