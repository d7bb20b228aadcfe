"""Chooses the pictures for a calibration or a gate, from a user's folder, archive or list."""

import hashlib
import logging
from contextlib import ExitStack
from pathlib import Path

from edgekiln.datasets.appearance import unused_depth
from edgekiln.datasets.dataset import (
    FEW_FOR_CALIBRATION,
    Dataset,
    altered_copies,
    choose,
    listed_pictures,
    load_dataset,
    picture_names,
)
from edgekiln.datasets.files import LIST_SUFFIXES, Files, Folder, ListFile
from edgekiln.datasets.labels import CocoLabels, DarknetLabels, Labels
from edgekiln.errors import KilnError
from edgekiln.records.steps import SelectPictures
from edgekiln.store.archives import is_archive, open_archive

log = logging.getLogger(__name__)

FEW_FOR_EVALUATION = 50


def select(job: SelectPictures[Path], stack: ExitStack) -> Dataset:
    """Return the chosen pictures. They can be read for as long as `stack` is open."""
    name = job.shown["images"]
    files = open_files(job.images, name, stack)
    names = picture_names(files, name)
    if job.use == "calibration":
        dataset, _ = choose(files, names, min(job.count, len(names) - len(names) // 5) if job.spare_some else job.count)
        _check_calibration(dataset, name)
    else:
        labels = open_labels(job.labels, job.shown["labels"], names, stack) if job.labels else None
        dataset = _choose_for_the_gate(job, files, names, labels)
    if note := unused_depth(dataset):
        log.warning("%s: %s", name, note)
    return dataset


def open_files(path: Path, name: str, stack: ExitStack) -> Files:
    if path.is_dir():
        return Folder(path)
    if is_archive(path):
        return stack.enter_context(open_archive(path))
    if name.lower().endswith(LIST_SUFFIXES):
        return ListFile(path)
    raise KilnError(f"{name} is not a folder, a zip or tar archive, or a list of pictures ending in .txt.")


def open_labels(path: Path, name: str, pictures: list[str], stack: ExitStack) -> Labels:
    if path.is_file() and not is_archive(path) and not name.lower().endswith(LIST_SUFFIXES):
        return CocoLabels(path, name, pictures)
    files = open_files(path, name, stack)
    return DarknetLabels(files.labels() if isinstance(files, ListFile) else files, name, pictures)


def _check_calibration(dataset: Dataset, name: str) -> None:
    distinct = len({sample.sha256 for sample in dataset.samples})
    if distinct < FEW_FOR_CALIBRATION:
        log.warning("Calibration has only %d different pictures from %s. INT8 does best with 100.", distinct, name)


def _choose_for_the_gate(job: SelectPictures[Path], files: Files, names: list[str], labels: Labels | None) -> Dataset:
    name, skip, count = job.shown["images"], job.skip, job.count
    used = {sample.sha256 for sample in load_dataset(job.leave_out).samples} if job.leave_out else set()
    listed = listed_pictures(names, labels) if labels else names
    skipped = set(names[:skip])
    dataset, overlap = choose(files, (each for each in listed if each not in skipped), count, labels, used)
    if dataset.samples:
        _check_evaluation(dataset, name, overlap, job.chosen)
        return dataset
    calibrated = (each for each in listed if hashlib.sha256(files.read(each)).hexdigest() in used)
    dataset, _ = choose(files, calibrated, count, labels)
    if not dataset.samples:
        raise KilnError(
            f"No picture of {name} is left for the accuracy gate after `skip: {skip}`. Add pictures, or lower "
            "`evaluation.skip`."
        )
    log.warning(
        "%s has no pictures to spare, so the accuracy gate uses altered copies of the calibration pictures. These "
        "can hide a poor calibration: add pictures, or give `evaluation` a data set of its own.",
        name,
    )
    return altered_copies(dataset)


def _check_evaluation(dataset: Dataset, name: str, overlap: list[str], chosen: bool) -> None:
    if chosen and overlap:
        log.warning(
            "The calibration and evaluation sets overlap: %d pictures of %s, such as %s, are left out of the gate.",
            len(overlap),
            name,
            overlap[0],
        )
    if len(dataset.samples) < FEW_FOR_EVALUATION:
        log.warning(
            "The accuracy gate has only %d pictures from %s, so its figures are rough.", len(dataset.samples), name
        )
