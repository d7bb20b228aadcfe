"""The entries that `edgekiln add` makes, and the checks that they pass first. Those are the build's own."""

import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgekiln.config.devices import DEVICES
from edgekiln.config.schema import Config
from edgekiln.devices.contents import check_support
from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.plan import PrepareDpu
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.plan.project import Project
from edgekiln.project.config_file import Entries, add_entries
from edgekiln.project.data.classes import Classes, are_numbered, can_name, find_difference, refusal
from edgekiln.project.data.sets import Data, class_folders, from_data, from_pictures, unread
from edgekiln.project.data.trial import classes_to_check, describe_data, try_selection
from edgekiln.project.given import GivenFile
from edgekiln.project.names_file import NamesFile
from edgekiln.project.new_model import NewModel, read_new_model
from edgekiln.records.jobs import Input
from edgekiln.records.spec import StepSpec
from edgekiln.store.sharing import exclusively

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the command line asks for."""

    model: str
    target: str | None  # None for the usual name
    files: Mapping[str, GivenFile]  # the model's sources, by their keys
    options: Mapping[str, Any]  # its other keys
    settings: Mapping[str, str]  # the target's keys
    data: GivenFile | None = None
    pictures: GivenFile | None = None
    labels: GivenFile | None = None
    match_names: bool = False


class Addition:
    def __init__(self, file: Path, request: Request) -> None:
        self.file, self.request, self.model = file, request, request.model
        existing = Project([file]).config
        self.target = request.target or self._usual_target(existing)
        self.is_new_model = self.model not in existing.models
        self.names_file = NamesFile(file.parent / f"{self.model}.names")
        self.files = self._earlier_names(existing) | dict(request.files)
        self.options = self._earlier_options(existing) | dict(request.options)
        self.data = unread(given) if (given := request.data or request.pictures) else None

    def check(self) -> dict[str, str]:
        """Return what was found, in words. The quick checks come before any download."""
        if self._precision == "int8" and not self.data:
            raise KilnError(
                f"{self.request.settings['device']} runs this model in INT8, which is fitted on your own pictures. "
                "Add --pictures FOLDER, with about 100 like those that the device will see, or --data data.yaml."
            )
        target = self._plan().config.targets[self.target]
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            self.files = {key: each.fetched(scratch) for key, each in self.files.items()}
            readable = dict(self.files)
            if "names" in readable:
                self.files["names"], readable["names"] = self.names_file.follow(readable["names"], scratch)
            new = read_new_model(self._plan().config.models[self.model], readable)
            self.data = self._find_data(new.model.spec.task, scratch)
            if self._shows_a_classifier(new):
                self.options["task"] = "classify"
                new = read_new_model(self._plan().config.models[self.model], readable)
            check_support(new.model, target.family, target.device, target.chosen_precision, target.outputs)
            return {"model": new.description, **self._check_fit(new.model), **self._check_data(new.model, scratch)}

    def write(self) -> Project:
        """Return the project as it now is. An entry that the config has already, just as we would write it, is used."""
        with exclusively(self.file.parent / ".snakemake" / f"{self.file.name}.guard", f"writing {self.file.name}"):
            old, new = Project([self.file]).config, self._plan().config
            missing = {
                section: {name: entry for name, entry in entries.items() if self._is_missing(section, name, old, new)}
                for section, entries in self._entries(self.file.parent).items()
            }
            project = self._plan(self.file)
            if any(missing.values()):
                with self.names_file.written():
                    add_entries(self.file, {section: entries for section, entries in missing.items() if entries})
        return project

    @property
    def _precision(self) -> str | None:
        device = DEVICES.get(self.request.settings["device"])
        return self.request.settings.get("precision", device.precisions[0]) if device else None

    def _usual_target(self, existing: Config) -> str:
        """An ONNX model's target gains the precision only to tell it from an earlier one."""
        settings = self.request.settings
        name = f"{settings['device']}_{self.model}"
        if "onnx" not in self.request.files:
            return f"{name}_{settings['precision']}" if "precision" in settings else name
        is_taken = name in existing.targets and existing.targets[name].chosen_precision != self._precision
        return f"{name}_{self._precision}" if is_taken else name

    def _earlier_names(self, existing: Config) -> dict[str, GivenFile]:
        """The names that the model took from a data set also serve its later targets."""
        names = existing.models[self.model].names if self.model in existing.models else None
        file = self.names_file.path
        return {"names": GivenFile("--names", file)} if names and names.path == str(file) and file.is_file() else {}

    def _earlier_options(self, existing: Config) -> dict[str, Any]:
        """What was said of an ONNX file need not be said again for its next target."""
        model = existing.models.get(self.model)
        return model.model_dump(include={"task", "size", "input"}, exclude_none=True) if model and model.onnx else {}

    def _entries(self, folder: Path | None = None) -> Entries:
        """With no folder, paths are absolute."""
        files = sorted(self.files.items(), key=lambda item: item[0] == "names")
        model = {key: each.entry(folder) for key, each in files} | self.options
        target: dict[str, Any] = {"model": self.model, **self.request.settings}
        if not self.data:
            return {"models": {self.model: model}, "targets": {self.target: target}}
        if self._precision == "int8":
            target["calibration"] = {"dataset": f"{self.model}_{self.data.calibration.role}"}
        if self._precision != "int8" or len(self.data.sets) > 1:
            target["evaluation"] = {"dataset": f"{self.model}_{self.data.evaluation.role}"}
        datasets = {f"{self.model}_{each.role}": each.entry(folder) for each in self.data.sets}
        return {"models": {self.model: model}, "datasets": datasets, "targets": {self.target: target}}

    def _plan(self, *files: Path) -> Project:
        """A project of the new entries, laid over these files."""
        try:
            project = Project(files, self._entries())
        except KilnError as error:
            raise KilnError("Nothing was added:\n" + str(error).partition("\n")[2]) from None
        if self.target in project.faults:
            raise KilnError(f"Nothing was added:\n  {project.faults[self.target]}")
        return project

    def _is_missing(self, section: str, name: str, old: Config, new: Config) -> bool:
        existing = getattr(old, section).get(name)
        if existing not in (None, getattr(new, section)[name]):
            raise KilnError(
                f"{self.file.name} already has a different {section}.{name}, so nothing was added. "
                f"Choose another name with {'--target' if section == 'targets' else '--name'}, or edit that entry."
            )
        return existing is None

    def _planned(self) -> list[StepSpec[Input]]:
        """The steps that the build will run."""
        return [job.spec for job in self._plan().goals[self.target].archive.job.chain]

    def _check_fit(self, model: Model) -> dict[str, str]:
        for step in self._planned():
            if isinstance(step, PrepareDpu):
                _, rewrites = prepare(model, Dpu.from_fingerprint(step.fingerprint), replace_mish=step.replace_mish)
                inexact = [rewrite.summary for rewrite in rewrites if not rewrite.exact]
                return {"DPU": " ".join([f"It fits fingerprint {step.fingerprint:#x}.", *inexact])}
        return {}

    def _find_data(self, task: str, scratch: Path) -> Data | None:
        request = self.request
        if request.labels and task != "detect":
            raise KilnError(f"--labels gives boxes, and this model's task is {task}. Leave it out.")
        if request.data:
            return from_data(request.data.fetched(scratch), task, scratch)
        labels = request.labels and request.labels.fetched(scratch)
        return from_pictures(request.pictures.fetched(scratch), labels, task, scratch) if request.pictures else None

    def _shows_a_classifier(self, new: NewModel) -> bool:
        """A vector with no softmax may be an embedding. With a folder of pictures for each value, it holds logits."""
        is_open = self.is_new_model and "task" not in self.options and new.model.spec.task == "tensors"
        return is_open and self.data is not None and len(class_folders(self.data.sets)) == new.vector_length

    def _check_data(self, model: Model, scratch: Path) -> dict[str, str]:
        if not self.data:
            return {}
        task, labels, said = model.spec.task, model.spec.labels, {}
        classes = classes_to_check(self.data, task, labels)
        if classes and self.request.data:
            labels, said["classes"] = self._check_classes(self.data, classes, labels)
        elif classes and (difference := find_difference(classes, labels)):
            log.warning("%s\nGive the data set after --data to have its classes checked and paired.", difference)
        try_selection(self._planned(), self.data, labels, scratch)
        return describe_data(self.data, task, labels, calibrates=self._precision == "int8") | said

    def _check_classes(self, data: Data, classes: Classes, labels: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
        """Return the classes that the model will have, and a sentence on them."""
        if self.is_new_model and "names" not in self.files and can_name(classes, labels):
            self.files["names"] = self.names_file.take(classes.names, classes.found_in)
            order = "" if classes.by_id else " Check that they are in the order of the model's class ids."
            taken = f"The model's are only numbered, so it takes those of {classes.found_in}"
            return tuple(classes.names), f"{taken}: see {self.names_file.path.name}.{order}"
        if not (difference := find_difference(classes, labels)):
            how = "are as many as the model's" if are_numbered(labels) else "match the model's"
            return labels, f"Those of {classes.found_in} {how}."
        if not self.request.match_names:
            raise refusal(difference)
        if classes.by_id and data.evaluation.labels:
            self.data = data.with_names(classes.names)
        return labels, f"Those of {classes.found_in} differ from the model's, and are paired with them by name."
