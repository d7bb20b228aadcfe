"""The data sets that --pictures or --data stands for."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from edgekiln.datasets.dataset import picture_names
from edgekiln.datasets.files import Files, split_of
from edgekiln.datasets.opening import LabelOptions, open_files, open_labels
from edgekiln.datasets.subset import Subset
from edgekiln.project.data.classes import Classes
from edgekiln.project.data.label_search import FoundLabels, find_labels
from edgekiln.project.data.layout import Layout
from edgekiln.project.data.splits import find_layout, pictures_folder, without_masks
from edgekiln.project.data.trees import Place, Tree, open_tree
from edgekiln.project.given import GivenFile


@dataclass(frozen=True)
class NewSet:
    role: str  # the end of its name: pictures, train or valid
    images: Place
    pictures: Sequence[str] = ()  # their names
    labels: Place | None = None
    label_format: str = ""
    keypoints: bool = False
    names: Sequence[str] = ()  # only where they are not the model's

    def entry(self, folder: Path | None) -> dict[str, Any]:
        """What a config in this folder says of it."""
        entry: dict[str, Any] = {}
        for key, part_key, place in (("images", "folder", self.images), ("labels", "labels_folder", self.labels)):
            if place:
                entry[key] = place.source.entry(folder)
                entry[part_key] = place.parts[0] if len(place.parts) == 1 else list(place.parts)
        entry |= {"names": list(self.names), "keypoints": self.keypoints}
        return {key: value for key, value in entry.items() if value}


class Data(NamedTuple):
    """The two are one set where there are no splits."""

    calibration: NewSet
    evaluation: NewSet
    classes: Classes | None = None

    @property
    def sets(self) -> list[NewSet]:
        return list({each.role: each for each in (self.calibration, self.evaluation)}.values())

    def with_names(self, names: Sequence[str]) -> "Data":
        named = replace(self.evaluation, names=names)
        return self._replace(calibration=self.sets[0] if len(self.sets) > 1 else named, evaluation=named)


def unread(given: GivenFile) -> Data:
    """A stand-in with which the config can be checked before anything is downloaded."""
    only = NewSet("pictures", Place(given))
    return Data(only, only)


def from_pictures(pictures: GivenFile, labels: GivenFile | None, task: str, scratch: Path) -> Data:
    only = _listed(NewSet("pictures", Place(pictures)))
    with ExitStack() as stack:
        tree, found = open_tree(pictures, scratch, stack), FoundLabels(Place(labels) if labels else None)
        if (start := without_masks(tree, tree.start)) != tree.start:
            only = _listed(NewSet("pictures", tree.place([start])))
        if task == "detect" and not labels:
            found = find_labels(tree, {start: tree.pictures(start)}, expected=False)
    only, _ = _labelled(only, found.place)
    return Data(only, only, found.classes)


def from_data(data: GivenFile, task: str, scratch: Path) -> Data:
    with ExitStack() as stack:
        tree = open_tree(data, scratch, stack)
        layout = find_layout(tree)
        if layout is None:
            layout, splits = Layout([], []), {"pictures": [pictures_folder(tree, without_masks(tree, tree.start))]}
        else:
            valid = [] if layout.valid == layout.train else layout.valid
            splits = {role: paths for role, paths in (("train", layout.train), ("valid", valid)) if paths}
        pictures = [{path: tree.pictures(path) for path in paths} for paths in splits.values()]
        sets = [
            _listed(NewSet(role, tree.place(list(each), _listed_files(tree, each))))
            for role, each in zip(splits, pictures, strict=True)
        ]
        classes = layout.classes
        if task == "detect":
            found = find_labels(tree, pictures[-1], expected=True)
            sets[-1], own = _labelled(sets[-1], found.place, layout.keypoints)
            classes = own or classes or found.classes
    return Data(sets[0], sets[-1], classes if task == "detect" else None)


def class_folders(sets: Sequence[NewSet]) -> list[str]:
    """Return the names of a folder-a-class set's folders, sorted, which is how Ultralytics and torchvision number them.

    The list is empty for any other set.
    """
    folders = [{PurePosixPath(name).parent for name in each.pictures} for each in sets]
    are_side_by_side = all(len({folder.parent for folder in each}) == 1 for each in folders)
    names = sorted({folder.name for each in folders for folder in each})
    return names if are_side_by_side and len(names) > 1 and all(names) and not all(map(split_of, names)) else []


def _listed_files(tree: Tree, pictures: dict[PurePosixPath, list[PurePosixPath]]) -> list[PurePosixPath]:
    return [file for path, files in pictures.items() if tree.is_file(path) for file in files]


def _listed(new: NewSet) -> NewSet:
    """Return it with its pictures' names, as the build will list them."""
    source, parts = new.images
    with ExitStack() as stack:
        files: Files = open_files(source.path, source.shown, stack)
        files = Subset(files, parts, source.shown) if parts else files
        return replace(new, pictures=picture_names(files, new.images.shown))


def _labelled(new: NewSet, labels: Place | None, keypoints: bool = False) -> tuple[NewSet, Classes | None]:
    """Return it with these labels, and the classes if the labels name them."""
    if labels is None:
        return new, None
    with ExitStack() as stack:
        opened = open_labels(labels.source.path, labels.source.shown, new.pictures, stack, LabelOptions(labels.parts))
    classes = Classes(opened.categories, labels.shown, by_id=False) if opened.categories else None
    return replace(new, labels=labels, label_format=opened.format, keypoints=keypoints and not classes), classes
