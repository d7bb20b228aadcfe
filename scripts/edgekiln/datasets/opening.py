"""Opens a data set's pictures and labels, and tells their format by what is there."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from edgekiln.datasets.coco_labels import CocoFolders, CocoLabels, coco_documents
from edgekiln.datasets.file_kinds import FileKind, kind_of, kind_of_file
from edgekiln.datasets.files import LIST_SUFFIXES, Files, Folder, ListFile, is_hidden
from edgekiln.datasets.labels import Labels
from edgekiln.datasets.pairing import share_a_name
from edgekiln.datasets.subset import Subset
from edgekiln.datasets.voc_labels import VocLabels
from edgekiln.datasets.yolo_labels import YoloLabels
from edgekiln.errors import KilnError
from edgekiln.store.archives import is_archive, open_archive

UNREAD_FORMATS = (
    FileKind.CVAT_XML,
    FileKind.LABEL_STUDIO_JSON,
    FileKind.CREATE_ML_JSON,
    FileKind.LABELME_JSON,
    FileKind.BOX_TABLE,
)
SET_FILES = (".json", ".csv", "annotations.xml", "_annotations.txt")  # endings of files that may label a whole set
EXPORT_AGAIN = "Export the labels as YOLO, COCO or Pascal VOC."
_ADVICE = {
    **dict.fromkeys(UNREAD_FORMATS, EXPORT_AGAIN),
    **dict.fromkeys((FileKind.DATA_YAML, FileKind.DARKNET_DATA), "Give it to `edgekiln add` after --data."),
    **dict.fromkeys((FileKind.PICTURE, FileKind.YOLO_LABELS, FileKind.VOC_LABELS), "Name its folder."),
}
_PICTURE_SOURCES = "a folder, a zip or tar archive, or a list of pictures ending in .txt"
_LABEL_SOURCES = "a COCO JSON file, or a folder or archive of labels"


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
    kind = kind_of_file(path)
    if name.lower().endswith(LIST_SUFFIXES) and kind in (None, FileKind.PICTURE_LIST):
        return ListFile(path)
    raise _wrong_file(name, kind, _PICTURE_SOURCES)


def open_labels(path: Path, name: str, pictures: Sequence[str], stack: ExitStack, options: LabelOptions) -> Labels:
    labels: Labels
    is_one_file = path.is_file() and not is_archive(path)
    if is_one_file and (kind := kind_of_file(path)) not in (None, FileKind.JSON, FileKind.PICTURE_LIST):
        raise _wrong_file(name, kind, _LABEL_SOURCES)
    if is_one_file and not name.lower().endswith(LIST_SUFFIXES):
        if name.lower().endswith((".names", ".labels")):
            raise KilnError(f"{name} holds class names, and is not {_LABEL_SOURCES}. Give it as the model's `names`.")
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


def _wrong_file(name: str, kind: FileKind | None, expected: str) -> KilnError:
    if kind is None:
        return KilnError(f"{name} is not {expected}.")
    return KilnError(f"{name} is {kind.value}, and not {expected}. {_ADVICE.get(kind, '')}".rstrip())


def _labels_among(files: Files, name: str, pictures: Sequence[str], options: LabelOptions) -> Labels:
    """A file counts as one picture's labels only if it is named after it, since any export may have a README.txt."""
    visible = sorted(each for each in files.names() if not is_hidden(each))
    texts, xml = ([each[:-4] for each in visible if each.lower().endswith(suffix)] for suffix in (".txt", ".xml"))
    stems = [os.path.splitext(each)[0] for each in pictures]
    if not share_a_name(texts, stems):
        if documents := coco_documents(visible, pictures, files.read):
            return CocoFolders(files, documents, name, pictures)
        if share_a_name(xml, stems):
            return VocLabels(files, name, pictures)
        for other in [each for each in visible if each.lower().endswith(SET_FILES)][:5]:
            if (kind := kind_of(files.read(other))) in UNREAD_FORMATS:
                raise KilnError(f"{name}/{other} is {kind.value}, which edgekiln does not read. {EXPORT_AGAIN}")
        if xml:
            return VocLabels(files, name, pictures)
    if not texts:
        raise KilnError(f"{name} has no .txt files, no COCO JSON file and no Pascal VOC .xml files.")
    return YoloLabels(files, name, pictures, options.names or (), options.keypoints)
