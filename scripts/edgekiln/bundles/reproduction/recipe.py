"""From a manifest to a config that builds it again, out of files that were found by their digests."""

from pathlib import Path
from typing import Any

from edgekiln.bundles.manifests import RawManifest, stages, stays_inside
from edgekiln.bundles.reproduction.finder import Finder
from edgekiln.bundles.reproduction.pictures import gather_dataset
from edgekiln.errors import KilnError
from edgekiln.sources.source import source_read_by
from edgekiln.store.atomic import copy_file

_WHERE_TO_LOOK = "Name a folder that has it with --from. Any depth and any file name will do."
_MACHINE_KEYS = ("arch", "toolchain")  # edgekiln never records these, and would not take them from a stranger
_NO_LIMITS = {"max_loss": 100, "min_agreement": 0}


class Recipe:
    """`config` builds the target. `lost_gate` says why it must do without the accuracy gate, if so."""

    def __init__(self, manifest: RawManifest, finder: Finder, folder: Path) -> None:
        self.finder, self.folder, self.stages = finder, folder, stages(manifest)
        self.recorded = manifest["provenance"]["config"]
        self.lost_gate: str | None = None
        self.accuracy = manifest.get("accuracy")
        self.has_older_gates = "judged_by" not in manifest  # so that today's rules might refuse what it shipped
        self.datasets: dict[str, Any] = {}
        try:
            target = self.recorded["targets"][manifest["target"]]
            self.target = {key: value for key, value in target.items() if key not in _MACHINE_KEYS}
            if self.has_older_gates and "prepare_dpu" in self.stages:  # from before `auto` became the default
                self.target.setdefault("replace_mish", "hard-swish")
            models = {target["model"]: self._model(self.recorded["models"][target["model"]])}
            self._add_datasets()
            if name := self.target.get("known_picture"):
                file = self.target["known_picture"] = str(folder / "known-picture")
                copy_file(finder.source(self.stages["check_file"]["inputs"]["picture"], {"path": name}), Path(file))
        except KilnError as error:
            raise KilnError(f"{error}\n{_WHERE_TO_LOOK}") from None
        except (KeyError, TypeError, ValueError) as error:
            raise KilnError(f"The manifest's provenance is not as edgekiln writes it, at {error}.") from None
        self.config = {"models": models, "datasets": self.datasets, "targets": {manifest["target"]: self.target}}

    def _model(self, recorded: dict[str, Any]) -> dict[str, Any]:
        read = [(source, record) for name, record in self.stages.items() if (source := source_read_by(name))]
        if not read:
            raise KeyError("the step that read the model")
        source, record = read[0]
        model = {key: record["settings"][key] for key in source.options}
        for key in source.files:
            if key in record["inputs"]:
                file = self.folder / key / source.file_name(key, record["settings"])
                file.parent.mkdir(parents=True)
                copy_file(self.finder.source(record["inputs"][key], recorded[key]), file)
                model[key] = {"path": str(file)}
        for index, name in enumerate(record["settings"].get("companion_names", ())):  # they lie beside the first file
            file = self.folder / source.files[0] / stays_inside(name)
            file.parent.mkdir(parents=True, exist_ok=True)
            copy_file(self.finder.source(record["inputs"][f"companions/{index}"], {"path": name}), file)
        return model

    def _add_datasets(self) -> None:
        calibration, evaluation = self.target.pop("calibration", None), self.target.pop("evaluation", None)
        if "select_pictures (calibration)" in self.stages:
            self.target["calibration"] = self._pictures("calibration", calibration, calibration["dataset"])
        if evaluation is False:
            self.target["evaluation"] = False
        if "select_pictures (evaluation)" not in self.stages:
            return
        try:
            if self.has_older_gates and (self.accuracy or {}).get("agreement") is None:
                raise KilnError("It had nothing to judge by, which now fails a build.")
            name = evaluation["dataset"] if "dataset" in evaluation else calibration["dataset"]
            settings = evaluation | _NO_LIMITS if self.has_older_gates else evaluation
            self.target["evaluation"] = self._pictures("evaluation", settings, name)
        except KilnError as error:
            self.target["evaluation"], self.lost_gate = False, str(error)

    def _pictures(self, use: str, settings: dict[str, Any], name: str) -> dict[str, Any]:
        """Add a data set that has just the recorded pictures, and return the target's settings for using it."""
        record, dataset = self.stages[f"select_pictures ({use})"], self.recorded["datasets"][name]
        count = len(record["facts"]["pictures"])
        if "generated" in dataset:
            self.datasets[name] = {"generated": dataset["generated"]}
            return settings | {"dataset": name, "images": count}
        self.datasets[f"{name}-{use}"] = gather_dataset(record, dataset, self.finder, self.folder / use)
        rest = {key: value for key, value in settings.items() if key != "skip"}
        return rest | {"dataset": f"{name}-{use}", "images": count}
