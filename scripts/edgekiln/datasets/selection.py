"""Chooses the pictures for a calibration or a gate, from a user's folder, archive or list."""

import hashlib
import logging
import posixpath
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edgekiln.datasets.appearance import unused_depth
from edgekiln.datasets.dataset import (
    FEW_FOR_CALIBRATION,
    Dataset,
    altered_copies,
    choose,
    is_picture,
    listed_pictures,
    load_dataset,
    picture_names,
)
from edgekiln.datasets.files import Files
from edgekiln.datasets.labels import Labels
from edgekiln.datasets.opening import LabelOptions, open_files, open_labels
from edgekiln.datasets.stratification import across_folders
from edgekiln.datasets.subset import Subset
from edgekiln.errors import KilnError
from edgekiln.records.steps import SelectPictures

log = logging.getLogger(__name__)

FEW_FOR_EVALUATION = 50


def select(job: SelectPictures[Path], stack: ExitStack) -> Dataset:
    """Return the chosen pictures. They can be read for as long as `stack` is open."""
    name = job.shown["images"]
    whole = open_files(job.images, name, stack)
    files = Subset(whole, job.folder, name) if job.folder else whole
    names = picture_names(files, name)
    if job.use == "calibration":
        count = min(job.count, len(names) - len(names) // 5) if job.spare_some else job.count
        dataset, _ = _choose(job, files, across_folders(names, sparing=True) if job.spread else names, count)
        _check_calibration(dataset, name)
    else:
        labels = None
        if job.labels:
            options = LabelOptions(job.labels_folder, job.names, job.keypoints)
            labels = open_labels(job.labels, job.shown["labels"], _with_neighbours(names, whole), stack, options)
        dataset = _choose_for_the_gate(job, files, across_folders(names) if job.spread else names, labels)
    if note := unused_depth(dataset):
        log.warning("%s: %s", name, note)
    return dataset


def _choose(
    job: SelectPictures[Path],
    files: Files,
    names: Iterable[str],
    count: int,
    labels: Labels | None = None,
    leave_out: Collection[str] = (),
) -> tuple[Dataset, list[str]]:
    """The order of a set depends only on what is in it, so that a rebuild from these pictures alone is the same."""
    dataset, passed_over = choose(files, names, count, labels, leave_out)
    if job.spread:
        by_name = {sample.name: sample for sample in dataset.samples}
        dataset = replace(dataset, samples=[by_name[name] for name in across_folders(by_name)])
    return dataset, passed_over


def _with_neighbours(names: list[str], whole: Files) -> list[str]:
    """A list may leave out some pictures of a folder. Their labels must not go to a namesake that it has."""
    folders = set(map(posixpath.dirname, names))
    return [name for name in whole.names() if posixpath.dirname(name) in folders and is_picture(name)]


def _check_calibration(dataset: Dataset, name: str) -> None:
    distinct = len({sample.sha256 for sample in dataset.samples})
    if distinct < FEW_FOR_CALIBRATION:
        log.warning("Calibration has only %d different pictures from %s. INT8 does best with 100.", distinct, name)


def _choose_for_the_gate(job: SelectPictures[Path], files: Files, names: list[str], labels: Labels | None) -> Dataset:
    name, skip, count = job.shown["images"], job.skip, job.count
    used = {sample.sha256 for sample in load_dataset(job.leave_out).samples} if job.leave_out else set()
    listed = listed_pictures(names, labels) if labels else names
    skipped = set(names[:skip])
    dataset, overlap = _choose(job, files, (each for each in listed if each not in skipped), count, labels, used)
    if dataset.samples:
        _check_evaluation(dataset, name, overlap, job.chosen)
        return dataset
    calibrated = (each for each in listed if hashlib.sha256(files.read(each)).hexdigest() in used)
    dataset, _ = _choose(job, files, calibrated, count, labels)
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
