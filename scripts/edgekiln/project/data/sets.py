"""The data sets that --pictures or --data stands for."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from edgekiln.datasets.dataset import picture_names
from edgekiln.datasets.files import Files
from edgekiln.datasets.opening import LabelOptions, open_files, open_labels
from edgekiln.datasets.subset import Subset
from edgekiln.project.data.classes import Classes
from edgekiln.project.data.label_search import find_labels
from edgekiln.project.data.layout import Layout
from edgekiln.project.data.splits import find_layout, pictures_folder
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
        place = Place(labels) if labels else None
        if task == "detect" and not place:
            tree = open_tree(pictures, scratch, stack)
            place = find_labels(tree, {tree.start: tree.pictures(tree.start)}, expected=False)
    only, _ = _labelled(only, place)
    return Data(only, only)


def from_data(data: GivenFile, task: str, scratch: Path) -> Data:
    with ExitStack() as stack:
        tree = open_tree(data, scratch, stack)
        layout = find_layout(tree)
        if layout is None:
            layout, splits = Layout([], []), {"pictures": [pictures_folder(tree, tree.start)]}
        else:
            valid = [] if layout.valid == layout.train else layout.valid
            splits = {role: paths for role, paths in (("train", layout.train), ("valid", valid)) if paths}
        pictures = [{path: tree.pictures(path) for path in paths} for paths in splits.values()]
        sets = [
            _listed(NewSet(role, tree.place(list(each), _listed_files(tree, each))))
            for role, each in zip(splits, pictures, strict=True)
        ]
        classes = Classes(layout.names, layout.described_in, by_id=True) if layout.names else None
        if task == "detect":
            sets[-1], own = _labelled(sets[-1], find_labels(tree, pictures[-1], expected=True), layout.keypoints)
            classes = own or classes
        elif task == "classify":
            classes = _folder_classes(tree, pictures)
    return Data(sets[0], sets[-1], None if task == "tensors" else classes)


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


def _folder_classes(tree: Tree, splits: Sequence[dict[PurePosixPath, list[PurePosixPath]]]) -> Classes | None:
    """The folders in alphabetical order, which is how Ultralytics and torchvision number them."""
    pictures = [(path, file) for split in splits for path, files in split.items() for file in files]
    if any(file.parent.parent != path for path, file in pictures):
        return None
    return Classes(sorted({file.parent.name for _, file in pictures}), tree.given.shown, by_id=False)
