"""What the rules ask of the plan: each job's inputs, its one parameter, and its command."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.io import local

from edgekiln.errors import KilnError
from edgekiln.evaluate.files import LIST_SUFFIXES, Folder, ListFile
from edgekiln.plan.code import code_digest, environment_digest, host_digest
from edgekiln.plan.jobs import Given, Input, Job
from edgekiln.plan.project import CONFIG_FILE, DEMO, Project
from edgekiln.store.digest import sha256_json
from edgekiln.store.records import RECORD

# Two rules share a step where their outputs differ only in name.
MODULE_OF_STEP = {"assemble_bundle": "assemble_kit", "pack_kit": "pack_archive", "pack_bundle": "pack_archive"}


class Wiring:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.is_main: bool = workflow.modifier.is_main_snakefile()
        self.uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        default = [Path(CONFIG_FILE)] if os.path.exists(CONFIG_FILE) else []
        if self.is_main:
            settings = workflow.config_settings
            self.project = Project([*default, *map(Path, settings.configfiles)], settings.config)
        else:
            self.project = Project([] if config else default, config)
        self.blocked: dict[str, str] = {}  # goals that cannot be built on this machine, and why
        self.library = self.project.root / "scripts"
        os.environ["EDGEKILN_LIBRARY"] = str(self.library)
        os.environ.setdefault("EDGEKILN_USERS_PATH", os.environ.get("PATH", ""))

    def command(self, step: str) -> str:
        """Steps share out their own threads, so that no result depends on how a maths library would."""
        return (
            'PYTHONPATH="$EDGEKILN_LIBRARY" PYTHONUTF8=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 '
            f"python -s -P -m edgekiln.steps.{MODULE_OF_STEP.get(step, step)} {{params.job:q}} "
            "--threads {threads} --log {log:q} --output {output:q} --input {input:q}"
        )

    def inputs(self, step: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: [self._path(each) for _, each in self._job(step, wildcards).named_inputs()]

    def job(self, step: str) -> Callable[[Any], str]:
        return lambda wildcards: self._describe(self._job(step, wildcards))

    def environment(self, step: str) -> Callable[[Any], str]:
        return lambda wildcards: str(self.project.root / "envs" / f"{self._job(step, wildcards).environment}.yaml")

    def memory(self, base: int, per_megabyte: float) -> Callable[[Any, Any], int]:
        """MB for a step that holds its inputs several times over."""
        return lambda wildcards, input: base + _scaled(input.size_mb, per_megabyte)

    def gpus(self, wildcards: Any) -> int:
        """Only an engine for this very machine's GPU needs one."""
        job = self._job("compile_kit", wildcards)
        is_local = (job.local["toolchain"] or {}).get("run") != "ssh"
        return int(is_local and self.project.config.targets[job.subject].device == "nvidia-gpu")

    def describe(self, workflow: Any, name: str) -> None:
        """Give a target's rule the text that --list-target-rules shows."""
        if self.is_main:
            workflow.get_rule(name).docstring = self.project.describe(name)

    def targets(self, compiled: bool) -> str:
        """A pattern for the targets that need a vendor's compiler, or for those that do not."""
        names = [name for name, target in self.project.config.targets.items() if target.compiled == compiled]
        return "|".join(name.replace(".", r"\.") for name in names) or "(?!)"

    def files_of(self, name: str) -> Callable[[Any], list[str]]:
        def files(_: Any) -> list[str]:
            wanted = [each for each in self.project.members(name) if each not in self.blocked]
            if faults := [self.project.faults[each] for each in wanted if each in self.project.faults]:
                raise KilnError(faults[0])  # in a module, where nothing is checked before the jobs are planned
            goals = [self.project.goals[each] for each in wanted]
            picture = self.project.demo_picture if name == DEMO else None
            ends = [end for goal in goals for end in (goal.archive, goal.report)] + ([picture] if picture else [])
            # Snakemake would not remake a step's missing folder by itself, and so could not see that it is outdated.
            steps = [job.file(RECORD) for goal in goals for job in goal.archive.job.chain if not job.is_artifact]
            return list(dict.fromkeys(file.path for file in ends + steps))

        return files

    def _job(self, step: str, wildcards: Any) -> Job:
        try:
            return self.project.jobs[step, wildcards.job]
        except KeyError:
            raise KilnError(f"No target in the config makes '{wildcards.job}' with {step}.") from None

    def _path(self, file: Input) -> str:
        """Paths inside the project stay relative, so that moving it reruns nothing, and others' rules can make them."""
        if not isinstance(file, Given) or not Path(file.path).is_relative_to(Path.cwd()):
            return file.path
        relative = os.path.relpath(file.path)
        given: str = local(file.path if relative.startswith("-") else relative)  # a module's prefix is not put on it
        return given

    def _describe(self, job: Job) -> str:
        if job.urls:  # Snakemake prints and logs parameters, and any user of the machine can read a command line
            os.environ[job.local["urls_in"]] = json.dumps(job.urls)
        modules = [
            f"steps.{MODULE_OF_STEP.get(job.step, job.step)}",
            *([f"devices.{job.family}.kit"] if job.family else []),
        ]
        envs = self.project.root / "envs"
        description = {
            "subject": job.subject,
            "inputs": [name for name, _ in job.named_inputs()],
            "settings": job.settings,
            "local": job.local,
            "code": code_digest(self.library / "edgekiln", *modules),
            "environment": {
                "name": job.environment if self.uses_conda else "host",
                "sha256": environment_digest(envs, job.environment) if self.uses_conda else host_digest(),
            },
            # Snakemake would miss a file that was swapped for an older one, or changed inside a folder.
            "stamps": [_stamp(each.path) for _, each in job.named_inputs() if isinstance(each, Given)],
        }
        return json.dumps(description, sort_keys=True)


def _scaled(megabytes: Any, factor: float) -> int:
    """An input that is not made yet has no size. Snakemake asks again when it is."""
    return int(megabytes * factor) if isinstance(megabytes, int | float) else 0


@cache
def _stamp(path: str) -> str:
    files = {os.path.basename(path): Path(path)}
    if os.path.isdir(path):
        files = {name: Path(path, name) for name in sorted(Folder(Path(path)).names())}
    elif path.lower().endswith(LIST_SUFFIXES):
        with suppress(KilnError):  # it is no list of pictures, or the step will say what is wrong with it
            listed = ListFile(Path(path))
            files = listed.paths | listed.labels().paths | {"": Path(path)}
    found = [(name, file.stat()) for name, file in files.items() if os.path.exists(file)]
    return sha256_json([(os.fsencode(name).hex(), each.st_size, each.st_mtime_ns) for name, each in found])[:16]
