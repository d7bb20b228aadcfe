"""The entries that `edgekiln add` makes, and the checks that they pass first. Those are the build's own."""

import tempfile
from collections.abc import Mapping, Sequence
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
from edgekiln.project.data.sets import Data, from_data, from_pictures, unread
from edgekiln.project.data.trial import describe_data, try_selection
from edgekiln.project.given import GivenFile
from edgekiln.project.new_model import read_new_model
from edgekiln.records.jobs import Input
from edgekiln.records.spec import StepSpec
from edgekiln.store.atomic import staged_file
from edgekiln.store.sharing import exclusively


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
        self.files = self._earlier_names(existing) | dict(request.files)
        self.data = unread(given) if (given := request.data or request.pictures) else None
        self.new_names: str | None = None  # the text of a names file that is to be written

    def check(self) -> dict[str, str]:
        """Return what was found, in words. The quick checks come before any download."""
        if self._precision == "int8" and not self.data:
            raise KilnError(
                f"{self.request.settings['device']} runs this model in INT8, which is fitted on your own pictures. "
                "Add --pictures FOLDER, with about 100 like those that the device will see, or --data data.yaml."
            )
        config = self._plan().config
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            self.files = {key: each.fetched(scratch) for key, each in self.files.items()}
            model, description = read_new_model(config.models[self.model], self.files)
            target = config.targets[self.target]
            check_support(model, target.family, target.device, target.chosen_precision, target.outputs)
            return {"model": description, **self._check_fit(model), **self._check_data(model, scratch)}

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
                self._store({section: entries for section, entries in missing.items() if entries})
        return project

    def _store(self, entries: Entries) -> None:
        """The names file is written only if the config is."""
        if self.new_names is None:
            return add_entries(self.file, entries)
        with staged_file(self._names_file) as staged:
            staged.write_text(self.new_names, encoding="utf-8")
            return add_entries(self.file, entries)

    @property
    def _precision(self) -> str | None:
        device = DEVICES.get(self.request.settings["device"])
        return self.request.settings.get("precision", device.precisions[0]) if device else None

    @property
    def _names_file(self) -> Path:
        return self.file.with_name(f"{self.model}.names")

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
        is_ours = names is not None and names.path == str(self._names_file) and self._names_file.is_file()
        return {"names": GivenFile("--names", self._names_file)} if is_ours else {}

    def _entries(self, folder: Path | None = None) -> Entries:
        """With no folder, paths are absolute."""
        files = sorted(self.files.items(), key=lambda item: item[0] == "names")
        model = {key: each.entry(folder) for key, each in files} | dict(self.request.options)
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

    def _check_data(self, model: Model, scratch: Path) -> dict[str, str]:
        request, task, labels = self.request, model.spec.task, model.spec.labels
        if request.labels and task != "detect":
            raise KilnError(f"--labels gives boxes, and this model's task is {task}. Leave it out.")
        if request.data:
            self.data = from_data(request.data.fetched(scratch), task, scratch)
        elif request.pictures:
            given = request.labels and request.labels.fetched(scratch)
            self.data = from_pictures(request.pictures.fetched(scratch), given, task, scratch)
        else:
            return {}
        classes = {}
        if self.data.classes:
            labels, classes["classes"] = self._check_classes(self.data, self.data.classes, labels)
        try_selection(self._planned(), self.data, labels, scratch)
        return describe_data(self.data, task, labels, calibrates=self._precision == "int8") | classes

    def _check_classes(self, data: Data, classes: Classes, labels: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
        """Return the classes that the model will have, and a sentence on them."""
        if self.is_new_model and "names" not in self.files and can_name(classes, labels):
            self._take_names(classes.names)
            order = "" if classes.by_id else " Check that they are in the order of the model's class ids."
            taken = (
                f"The model's are only numbered, so it takes those of {classes.found_in}: see {self._names_file.name}."
            )
            return tuple(classes.names), taken + order
        if not (difference := find_difference(classes, labels)):
            how = "are as many as the model's" if are_numbered(labels) else "match the model's"
            return labels, f"Those of {classes.found_in} {how}."
        if not self.request.match_names:
            raise refusal(difference)
        if classes.by_id and data.evaluation.labels:
            self.data = data.with_names(classes.names)
        return labels, f"Those of {classes.found_in} differ from the model's, and are paired with them by name."

    def _take_names(self, names: Sequence[str]) -> None:
        text, file = "".join(f"{' '.join(name.split())}\n" for name in names), self._names_file
        if not file.exists() and not file.is_symlink():
            self.new_names = text
        elif file.read_bytes() != text.encode():
            raise KilnError(
                f"The model's classes are only numbered, and {file.name}, where the data set's names would go, already "
                f"holds others. Use it with --names {file.name}, or give the model another --name."
            )
        self.files["names"] = GivenFile("--names", file)
