"""Gathers the pictures for a calibration or a gate into one file.

It is never cached: reading the chosen pictures costs no more than finding their digests would. Later steps are keyed
on its output, so adding other files to a folder recomputes nothing.
"""

import hashlib
import logging
from contextlib import ExitStack
from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.evaluate.appearance import unused_depth
from edgekiln.evaluate.datasets import (
    FEW_FOR_CALIBRATION,
    Dataset,
    altered_copies,
    choose,
    listed_pictures,
    load_dataset,
    picture_names,
    save_dataset,
)
from edgekiln.evaluate.files import LIST_SUFFIXES, Files, Folder, ListFile
from edgekiln.evaluate.labels import CocoLabels, DarknetLabels, Labels
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.archives import is_archive, open_archive

log = logging.getLogger(__name__)

FEW_FOR_EVALUATION = 50


def select_pictures(
    step: Step,
    images: Path,
    use: str,
    count: int,
    spare_some: bool = False,
    skip: int = 0,
    chosen: bool = False,
    labels: Path | None = None,
    leave_out: Path | None = None,
) -> None:
    """`spare_some` keeps a fifth of a small set for the gate. `chosen` says that the user named this set for it."""
    shown = step.local["shown"]
    with ExitStack() as stack:
        files = open_files(images, shown["images"], stack)
        names = picture_names(files, shown["images"])
        if use == "calibration":
            dataset, _ = choose(files, names, min(count, len(names) - len(names) // 5) if spare_some else count)
            _check_calibration(dataset, shown["images"])
        else:
            truth = open_labels(labels, shown["labels"], names, stack) if labels else None
            used = {sample.sha256 for sample in load_dataset(leave_out).samples} if leave_out else set()
            dataset = _choose_for_the_gate(files, names, skip, count, truth, used, shown["images"], chosen)
        if note := unused_depth(dataset):
            log.warning("%s: %s", shown["images"], note)
        save_dataset(dataset, step.out / "pictures.zip")
    step.facts["pictures"] = {sample.name: sample.sha256 for sample in dataset.samples}
    if dataset.altered:
        step.facts["altered"] = True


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


def _choose_for_the_gate(
    files: Files,
    names: list[str],
    skip: int,
    count: int,
    labels: Labels | None,
    used: set[str],
    name: str,
    chosen: bool,
) -> Dataset:
    """`used` are the digests of the calibration pictures."""
    listed = listed_pictures(names, labels) if labels else names
    skipped = set(names[:skip])
    dataset, overlap = choose(files, (each for each in listed if each not in skipped), count, labels, used)
    if dataset.samples:
        _check_evaluation(dataset, name, overlap, chosen)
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


if __name__ == "__main__":
    run_step(select_pictures, cached=False)
