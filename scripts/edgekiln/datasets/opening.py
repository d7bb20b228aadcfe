"""Opens a data set's pictures and labels, and tells their format by what is there."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edgekiln.datasets.coco_labels import ROBOFLOW_FILE, CocoFolders, CocoLabels
from edgekiln.datasets.files import LIST_SUFFIXES, Files, Folder, ListFile, is_hidden
from edgekiln.datasets.labels import Labels
from edgekiln.datasets.pairing import share_a_name
from edgekiln.datasets.subset import Subset
from edgekiln.datasets.voc_labels import VocLabels
from edgekiln.datasets.yolo_labels import YoloLabels
from edgekiln.errors import KilnError
from edgekiln.store.archives import is_archive, open_archive


class LabelOptions(NamedTuple):
    """A data set's keys that say how to read its labels."""

    labels_folder: Sequence[str] | None = None
    names: Sequence[str] | None = None
    keypoints: bool | None = None


def open_files(path: Path, name: str, stack: ExitStack) -> Files:
    if path.is_dir():
        return Folder(path)
    if is_archive(path):
        return stack.enter_context(open_archive(path))
    if name.lower().endswith(LIST_SUFFIXES):
        return ListFile(path)
    raise KilnError(f"{name} is not a folder, a zip or tar archive, or a list of pictures ending in .txt.")


def open_labels(path: Path, name: str, pictures: Sequence[str], stack: ExitStack, options: LabelOptions) -> Labels:
    labels: Labels
    if path.is_file() and not is_archive(path) and not name.lower().endswith(LIST_SUFFIXES):
        if name.lower().endswith(".xml"):
            raise KilnError(f"{name} is one XML file. Pascal VOC has one for each picture: name their folder.")
        if options.labels_folder:
            raise KilnError(f"{name} is one file, so it has no folder '{options.labels_folder[0]}'. Remove that key.")
        labels = CocoLabels(path, name, pictures)
    else:
        files = open_files(path, name, stack)
        files = files.labels() if isinstance(files, ListFile) else files
        files = Subset(files, options.labels_folder, name) if options.labels_folder else files
        labels = _labels_among(files, name.rstrip("/"), pictures, options)
    if options.names and not isinstance(labels, YoloLabels):
        raise KilnError(f"{name} holds {labels.format}, which names its own classes. Remove the data set's `names`.")
    return labels


def _labels_among(files: Files, name: str, pictures: Sequence[str], options: LabelOptions) -> Labels:
    """A .txt file counts only if it is named after a picture, since any export may have a README.txt."""
    visible = [each for each in files.names() if not is_hidden(each)]
    texts, xml = ([each for each in visible if each.lower().endswith(suffix)] for suffix in (".txt", ".xml"))
    if not share_a_name((each[:-4] for each in texts), (os.path.splitext(each)[0] for each in pictures)):
        if documents := [each for each in visible if PurePosixPath(each).name == ROBOFLOW_FILE]:
            return CocoFolders(files, documents, name, pictures)
        if xml:
            return VocLabels(files, name, pictures)
    if not texts:
        raise KilnError(
            f"{name} has no .txt files, no {ROBOFLOW_FILE} and no Pascal VOC .xml files. For a COCO JSON file of "
            "another name, name that file itself, with `member:` if it is in an archive."
        )
    return YoloLabels(files, name, pictures, options.names or (), options.keypoints)
