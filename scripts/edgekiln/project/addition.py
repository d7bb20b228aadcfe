"""The entries that `edgekiln add` makes, and the checks that they pass first. Those are the build's own."""

import logging
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from edgekiln.config import machine
from edgekiln.config.devices import DEVICES
from edgekiln.config.fields import not_found
from edgekiln.config.schema import Config
from edgekiln.datasets.dataset import picture_names, save_dataset
from edgekiln.datasets.files import ListFile
from edgekiln.datasets.selection import FEW_FOR_EVALUATION, open_files, select
from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.plan import PrepareDpu
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.plan.project import LOCK_FILE, Project
from edgekiln.project.config_file import Entries, add_entries
from edgekiln.records.jobs import Input
from edgekiln.records.spec import StepSpec
from edgekiln.records.steps import SelectPictures
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.sources.darknet.read import read_model
from edgekiln.store import sources as store
from edgekiln.store.sharing import exclusively
from edgekiln.store.urls import file_name, public_url

log = logging.getLogger(__name__)

_MODEL_KEYS, _DATASET_KEYS = ("cfg", "weights", "names"), ("images", "labels")
_OPTION = {"cfg": "CFG", "weights": "WEIGHTS", "names": "--names", "images": "--pictures", "labels": "--labels"}


class Addition:
    def __init__(
        self,
        file: Path,
        model: str,
        target: str,
        sources: Mapping[str, str | None],
        size: Sequence[int] | None,
        settings: Mapping[str, str | None],
    ) -> None:
        self.file, self.model, self.target, self.size = file, model, target, size
        self.dataset = f"{model}_pictures"
        self.settings = {key: value for key, value in settings.items() if value}
        self.sources = {key: _source(text, _OPTION[key]) for key, text in sources.items() if text is not None}
        self.files: dict[str, Path] = {}  # where each source can be read while it is checked

    def check(self) -> dict[str, str]:
        """Return what was found, in words. The quick checks come before any download."""
        Project([self.file])
        if self._is_int8 and "images" not in self.sources:
            raise KilnError(
                f"{self.settings['device']} runs this model in INT8, which is fitted on your own pictures. "
                "Add --pictures FOLDER, with about 100 like those that the device will see."
            )
        self._plan()
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            self.files = {key: _obtain(source, scratch / key, _OPTION[key]) for key, source in self.sources.items()}
            model = self._read_model()
            findings = {"model": _describe(model), **self._check_fit(model)}
            return findings | (self._check_pictures(model, scratch) if "images" in self.sources else {})

    def write(self) -> Project:
        """Return the project as it now is. An entry that the config has already, just as we would write it, is used."""
        with exclusively(self.file.parent / ".snakemake" / f"{self.file.name}.guard", f"writing {self.file.name}"):
            old, new = Project([self.file]).config, self._plan().config
            missing = [section for section in self._entries(str) if self._is_missing(section, old, new)]
            project = self._plan(self.file)
            entries = self._entries(lambda path: _relative(path, self.file.parent))
            if missing:
                add_entries(self.file, {section: entries[section] for section in missing})
        return project

    @property
    def _is_int8(self) -> bool:
        device = DEVICES.get(self.settings["device"])
        return device is not None and self.settings.get("precision", device.precisions[0]) == "int8"

    def _entries(self, spell: Callable[[str], str]) -> Entries:
        def sources(keys: Sequence[str]) -> dict[str, Any]:
            given = {key: self.sources[key] for key in keys if key in self.sources}
            return {key: spell(each["path"]) if "path" in each else dict(each) for key, each in given.items()}

        model = sources(_MODEL_KEYS) | ({"size": list(self.size)} if self.size else {})
        target: dict[str, Any] = {"model": self.model, **self.settings}
        if "images" not in self.sources:
            return {"models": {self.model: model}, "targets": {self.target: target}}
        target["calibration" if self._is_int8 else "evaluation"] = {"dataset": self.dataset}
        datasets = {self.dataset: sources(_DATASET_KEYS)}
        return {"models": {self.model: model}, "datasets": datasets, "targets": {self.target: target}}

    def _plan(self, *files: Path) -> Project:
        """A project of the new entries, laid over these files."""
        try:
            project = Project(files, self._entries(str))
        except KilnError as error:
            raise KilnError("Nothing was added:\n" + str(error).partition("\n")[2]) from None
        if self.target in project.faults:
            raise KilnError(f"Nothing was added:\n  {project.faults[self.target]}")
        return project

    def _is_missing(self, section: str, old: Config, new: Config) -> bool:
        (name,) = self._entries(str)[section]
        existing = getattr(old, section).get(name)
        if existing not in (None, getattr(new, section)[name]):
            raise KilnError(
                f"{self.file.name} already has a different {section}.{name}, so nothing was added. "
                f"Choose another name with {'--target' if section == 'targets' else '--name'}, or edit that entry."
            )
        return existing is None

    def _shown(self) -> dict[str, str]:
        return {
            key: os.path.relpath(each["path"]) if "path" in each else file_name(each["url"]) or public_url(each["url"])
            for key, each in self.sources.items()
        }

    def _read_model(self) -> Model:
        for key in _MODEL_KEYS:
            if key in self.files and self.files[key].is_dir():
                raise KilnError(f"{_OPTION[key]}: {self._shown()[key]} is a folder. Give the file itself.")
        cfg, weights, names = self.files["cfg"], self.files["weights"], self.files.get("names")
        return read_model(cfg, weights, names, size=self.size, shown=self._shown())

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

    def _check_pictures(self, model: Model, scratch: Path) -> dict[str, str]:
        count, with_text = _survey(self.files["images"], self._shown()["images"])
        if "labels" not in self.sources and with_text > count / 2:
            self.sources["labels"], self.files["labels"] = self.sources["images"], self.files["images"]
        shown, earlier = self._shown(), None
        for step in self._planned():
            if isinstance(step, SelectPictures):
                # Enough of the gate's pictures to show that the labels belong. The build reads them all.
                settings = step.values("setting")
                settings["count"] = FEW_FOR_EVALUATION if step.use == "evaluation" else step.count
                images, labels = self.files["images"], self.files.get("labels")
                with ExitStack() as stack:
                    job = SelectPictures(images=images, labels=labels, leave_out=earlier, shown=shown, **settings)
                    dataset, earlier = select(job, stack), scratch / f"{step.use}.zip"
                    dataset.truths(model.spec.labels)
                    save_dataset(dataset, earlier)
        unlabelled = "None, so the gate compares the shipped file's boxes with the float model's."
        return {
            "pictures": f"{count} in {shown['images']}",
            "labels": f"In {shown['labels']}, so the gate measures AP50." if "labels" in shown else unlabelled,
        }


def _source(text: str, option: str) -> dict[str, str]:
    if "://" in text:
        if "@" in urlsplit(text).netloc:
            log.warning("%s: the URL's user and password go into config.yaml. Mind who can read it.", option)
        return {"url": text}
    path = os.path.abspath(os.path.expanduser(text))
    if not text or not os.path.exists(path):
        raise KilnError(f"{option}: {not_found(path) if text else 'the path is empty.'}")
    return {"path": path}


def _obtain(source: dict[str, str], download: Path, option: str) -> Path:
    """A URL's source gains its checksum. The cache keeps the file, so the build does not fetch it again."""
    if "path" in source:
        return Path(source["path"])
    log.info("Fetching %s", public_url(source["url"]))
    store.log.setLevel(logging.WARNING)  # it would speak of a lock file, and this one is thrown away
    places: dict[str, Any] = {"cache": machine.cache(), "mirrors": machine.mirrors()}
    store.fetch(
        store.SourceFile(urls=(source["url"],)), download, lock_file=download.parent / LOCK_FILE, label=option, **places
    )
    source["sha256"] = file_digest(download)
    return download


def _relative(path: str, folder: Path) -> str:
    relative = os.path.relpath(path, folder)
    return f"./{relative}" if relative.startswith("~") else relative


def _describe(model: Model) -> str:
    spec = model.spec
    return f"{spec.width}x{spec.height}, {len(spec.labels)} classes, {len(spec.heads)} heads. The weights fit the cfg."


def _survey(path: Path, shown: str) -> tuple[int, int]:
    """How many pictures there are, and how many have a .txt file beside them, where Darknet keeps its labels."""
    with ExitStack() as stack:
        files = open_files(path, shown, stack)
        pictures = picture_names(files, shown)
        beside = set((files.labels() if isinstance(files, ListFile) else files).names())
    return len(pictures), sum(f"{os.path.splitext(name)[0]}.txt" in beside for name in pictures)
