"""Runs the real workflow in a scratch project, with the cache off."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edgekiln.bundles.manifests import RawManifest, RawRecord, load_manifest, stage_name, stages
from edgekiln.bundles.opening import Bundle
from edgekiln.config import machine
from edgekiln.config.devices import DEVICES
from edgekiln.config.schema import KIT_SUFFIX
from edgekiln.errors import KilnError
from edgekiln.plan.checks import find_obstacle
from edgekiln.plan.project import CONFIG_FILE, Project, workflow_root
from edgekiln.records.files import RECORD, read_json
from edgekiln.records.layout import ARTIFACTS, WORK
from edgekiln.runtime.bundle.manifest import MANIFEST, write_manifest

_TOOLCHAIN = "chosen"


class NoToolchainError(KilnError):
    """The vendor's compiler is not within reach."""


def toolchain_for(manifest: RawManifest, config_file: Path) -> dict[str, Any] | None:
    """The one that the config builds this target with. If it has no such target, the one named after the vendor."""
    project = Project([config_file])
    if (job := project.jobs.get(("compile_kit", manifest["target"]))) and job.tool:
        return job.tool["toolchain"]
    default = project.config.toolchains.get(DEVICES[manifest["device"]].family.name)
    return default.model_dump() if default else None


@dataclass(frozen=True)
class ScratchProject:
    original: RawManifest
    toolchain: dict[str, Any] | None
    cores: int

    @property
    def name(self) -> str:
        return str(self.original["target"])

    def build_kit(self, folder: Path, config: dict[str, Any]) -> tuple[dict[str, RawRecord], Bundle | None]:
        """The steps that finished, and the kit if all did. Where nothing is compiled, that is the bundle itself."""
        compiled = bool(self.original["compiler"])
        self._write_config(folder, config)
        built = self._snakemake(folder, self.name + KIT_SUFFIX * compiled)
        records = map(read_json, sorted(folder.glob(f"{WORK}/*/[!.]*/{RECORD}")))
        kit = folder / ARTIFACTS / self.name / ("kit" if compiled else "bundle")
        return {stage_name(each): each for each in records}, Bundle(kit, load_manifest(kit)) if built else None

    def compile(self, folder: Path, source: Bundle) -> RawManifest:
        """Run the workflow's compile rule alone, on a kit or on the kit inside a bundle."""
        made = Path(ARTIFACTS, self.name, "bundle")
        _copy_as_kit(source, folder / made.with_name("kit"))
        # A config must name a model and pictures, though this rule reads neither.
        (folder / "unread").touch()
        target = {key: self.original[key] for key in ("device", "precision")} | {"model": "m", "calibration": "d"}
        config = {"models": {"m": {"cfg": "unread", "weights": "unread"}}, "datasets": {"d": "unread"}}
        self._write_config(folder, config | {"targets": {self.name: target}})
        if obstacle := find_obstacle(Project([folder / CONFIG_FILE]), self.name):
            raise NoToolchainError(f"{obstacle.splitlines()[0]}\nName a config that has a toolchain with --config.")
        if not self._snakemake(folder, str(made / MANIFEST), "--allowed-rules", "compile_kit"):
            raise KilnError("The compile failed, for the reason above, so there is nothing to compare.")
        return load_manifest(folder / made)

    def _write_config(self, folder: Path, config: dict[str, Any]) -> None:
        if self.toolchain:
            target = config["targets"][self.name] | {"toolchain": _TOOLCHAIN}
            config = config | {"targets": {self.name: target}, "toolchains": {_TOOLCHAIN: self.toolchain}}
        (folder / CONFIG_FILE).write_text(yaml.safe_dump(config))

    def _snakemake(self, folder: Path, *arguments: str) -> bool:
        """Steps run in the pinned conda environments, unless the original's did not."""
        on_host = {record["environment"]["name"] for record in stages(self.original).values()} == {"host"}
        command = [sys.executable, "-m", "snakemake", *arguments, "-s", str(workflow_root() / "Snakefile")]
        command += ["-d", str(folder), "--cores", str(self.cores), "--workflow-profile", "none", "--keep-going"]
        command += ["--scheduler", "greedy", *([] if on_host else ["--software-deployment-method", "conda"])]
        environment = {name: value for name, value in os.environ.items() if name != "SNAKEMAKE_PROFILE"} | {
            "EDGEKILN_NO_CACHE": "1",
            "EDGEKILN_HOME": str(machine.home()),
            "EDGEKILN_CACHE": str(machine.cache()),
            "EDGEKILN_USERS_PATH": machine.users_path() or os.defpath,
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        }
        # Progress and failures come on standard error. Standard output only names files that are about to go.
        result = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=False)
        return result.returncode == 0


def _copy_as_kit(source: Bundle, folder: Path) -> None:
    """Without the compiled file, so that a compiler that makes nothing cannot pass for one that made the same."""
    source.copy_to(folder)
    if source.manifest.get("compiled"):
        manifest: RawManifest = source.manifest | {"kind": "kit", "files": dict(source.manifest["files"])}
        compiled = manifest.pop("compiled")
        for file in manifest["files"].keys() & {compiled["file"], *compiled.get("files", ())}:
            del manifest["files"][file]
            (folder / file).unlink()
        write_manifest(folder, manifest)
