"""Gathers the very pictures that a build used, and finds the labels that they had."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from edgekiln.bundles.manifests import RawRecord
from edgekiln.bundles.reproduction.finder import Finder, source_name
from edgekiln.datasets.dataset import altered_copies, choose, picture_names, save_dataset
from edgekiln.datasets.files import Folder
from edgekiln.datasets.opening import LabelOptions, open_labels
from edgekiln.datasets.stratification import across_folders
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.store.archives import is_archive, open_archive
from edgekiln.store.atomic import copy_file


def gather_dataset(record: RawRecord, dataset: Mapping[str, Any], finder: Finder, folder: Path) -> dict[str, Any]:
    """Fill `folder` with the pictures in a select_pictures record, and return a data set for a config."""
    wanted, lost = record["facts"]["pictures"], []
    for name, digest in wanted.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if file := finder.nearby(digest, name):
            copy_file(file, folder / name)
        else:
            lost.append(name)
    if lost:
        _take_from_archive(lost, record, dataset["images"], finder, folder)
    gathered: dict[str, Any] = {"images": {"path": str(folder)}}
    if "labels" in record["inputs"]:
        gathered["labels"] = {"path": str(_find_labels(record, dataset["labels"], finder, folder))}
        gathered |= {key: value for key, value in _label_options(record)._asdict().items() if value is not None}
    return gathered


def _label_options(record: RawRecord) -> LabelOptions:
    """Earlier releases recorded none of these."""
    return LabelOptions(*map(record["settings"].get, LabelOptions._fields))


def _take_from_archive(
    lost: list[str], record: RawRecord, source: Mapping[str, Any], finder: Finder, folder: Path
) -> None:
    wanted, digest = record["facts"]["pictures"], record["inputs"].get("images")
    message = (
        f"{len(lost)} of the {len(wanted)} {record['settings']['use']} pictures from {source_name(source)} were not "
        f"found, such as {lost[0]} (sha256 {wanted[lost[0]]})."
    )
    try:
        file = finder.source(digest, source) if digest else None
    except KilnError as error:
        raise KilnError(f"{message}\n{error}") from None
    if file is None or not is_archive(file):
        raise KilnError(message)
    with open_archive(file) as archive:
        for name in lost:
            archive.copy(name, folder / name)


def _find_labels(record: RawRecord, source: Mapping[str, Any], finder: Finder, pictures: Path) -> Path:
    """A folder of labels has no digest of its own. The right one gives the set the digest that it had."""
    for labels in dict.fromkeys(_possible_labels(record, source, finder)):
        with suppress(KilnError):
            if _set_digest(pictures, labels, record) == record["outputs"]["pictures.zip"]:
                return labels
    raise KilnError(f"The labels {source_name(source)} were not found, or have been edited since.")


def _possible_labels(record: RawRecord, source: Mapping[str, Any], finder: Finder) -> Iterator[Path]:
    texts = [file for file in finder.files if file.suffix.lower() in (".txt", ".xml", ".json")]
    name, stems = source_name(source), {Path(each).stem for each in record["facts"]["pictures"]}
    yield from (folder for file in texts for folder in file.parents if folder.name == name)
    near = dict.fromkeys(file.parent for file in texts if file.stem in stems or file.suffix == ".json")
    yield from near
    if inner := _label_options(record).labels_folder:
        yield from (folder for each in near for folder in (each, *each.parents) if (folder / inner[0]).exists())
    yield from finder.folders
    if record["inputs"]["labels"]:
        yield finder.source(record["inputs"]["labels"], source)


def _set_digest(pictures: Path, labels: Path, record: RawRecord) -> str:
    logging.disable(logging.WARNING)  # about labels that may well be the wrong ones
    try:
        with tempfile.TemporaryDirectory(dir=pictures.parent) as scratch, ExitStack() as stack:
            files, file = Folder(pictures), Path(scratch, "pictures.zip")
            names = picture_names(files, "")
            opened = open_labels(labels, labels.name, names, stack, _label_options(record))
            dataset, _ = choose(
                files, across_folders(names) if record["settings"].get("spread") else names, None, opened
            )
            save_dataset(altered_copies(dataset) if record["facts"].get("altered") else dataset, file)
            return file_digest(file)
    finally:
        logging.disable(logging.NOTSET)
