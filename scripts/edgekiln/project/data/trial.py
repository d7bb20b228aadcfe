"""Tries new data sets with the build's own code, and says what the gate will do with them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from edgekiln.datasets.dataset import Dataset, Sample, save_dataset
from edgekiln.datasets.selection import FEW_FOR_EVALUATION, select
from edgekiln.project.data.classes import Classes, are_numbered
from edgekiln.project.data.sets import Data, NewSet, class_folders
from edgekiln.records.jobs import Input
from edgekiln.records.spec import StepSpec
from edgekiln.records.steps import SelectPictures
from edgekiln.tasks.classification.folders import Folders, read_folders

_UNLABELLED = {
    "detect": "None, so the gate compares the shipped file's boxes with the float model's.",
    "classify": "No folder is named after a class, so the gate compares the shipped file with the original.",
    "tensors": "Not needed: the gate compares the shipped file's outputs with the original's.",
}


def classes_to_check(data: Data, task: str, labels: Sequence[str]) -> Classes | None:
    """A classifier's are its folders, unless the gate can pair them all, as it does n01440764 or 001.Albatross."""
    if task != "classify" or not (folders := class_folders(data.sets)):
        return data.classes
    paired = _paired(data.evaluation, labels)
    if paired.paired_by == "name" and not paired.unmatched and not are_numbered(labels):
        return None
    return Classes(folders, data.evaluation.images.shown, by_id=False)


def _paired(new: NewSet, labels: Sequence[str]) -> Folders:
    return read_folders(Dataset([Sample(name, "", None, bytes) for name in new.pictures], []), labels)


def try_selection(planned: Sequence[StepSpec[Input]], data: Data, classes: Sequence[str], scratch: Path) -> None:
    """Read enough of the gate's pictures to show that the labels belong. The build reads them all."""
    earlier = None
    for step in planned:
        if isinstance(step, SelectPictures):
            new, settings = getattr(data, step.use), step.values("setting")
            settings["count"] = FEW_FOR_EVALUATION if step.use == "evaluation" else step.count
            places = {key: place for key in ("images", "labels") if (place := getattr(new, key))}
            files = {key: place.source.path for key, place in places.items()}
            shown = {key: place.source.shown for key, place in places.items()}
            with ExitStack() as stack:
                dataset = select(SelectPictures(**files, leave_out=earlier, shown=shown, **settings), stack)
                if dataset.labelled:
                    dataset.truths(classes)
                earlier = scratch / f"chosen for {step.use}.zip"
                save_dataset(dataset, earlier)


def describe_data(data: Data, task: str, classes: Sequence[str], *, calibrates: bool) -> dict[str, str]:
    found = {each.role: f"{len(each.pictures)} in {each.images.shown}" for each in data.sets}
    if len(found) > 1:
        found["train"] += ", for calibration" if calibrates else ", which only an INT8 target needs"
        found["valid"] += ", for the accuracy gate"
    elif "train" in found:
        found["train"] += ". There is no validation split of its own, so the gate takes pictures from this one."
    return found | {"labels": _describe_labels(data.evaluation, task, classes)}


def _describe_labels(new: NewSet, task: str, classes: Sequence[str]) -> str:
    if new.labels:
        return f"In {new.labels.shown} ({new.label_format}), so the gate measures AP50."
    if task == "classify" and _paired(new, classes).paired_by:
        return "Each picture's folder is its class, so the gate measures top-1 accuracy."
    return _UNLABELLED[task]
