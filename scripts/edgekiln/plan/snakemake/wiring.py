"""What the rules ask of the plan: each job's files, its one parameter, and its command."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snakemake.io import local

from edgekiln.errors import KilnError
from edgekiln.plan.description import describe_job
from edgekiln.plan.project import CONFIG_FILE, DEMO, Project
from edgekiln.records.files import RECORD
from edgekiln.records.jobs import Given, Input, Job, folder_of, log_of
from edgekiln.records.spec import StepSpec
from edgekiln.records.steps import CompileKit, FetchSource

Declaration = type[StepSpec[Any]]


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

    def inputs(self, step: Declaration) -> Callable[[Any], list[str]]:
        return lambda wildcards: [self._path(each) for _, each in self._job(step, wildcards).named_inputs()]

    def outputs(self, step: Declaration) -> dict[str, str]:
        names = ({} if step.is_artifact else {"record": RECORD}) | step.declared_outputs()
        return {key: f"{folder_of(step, '{job}')}/{name}" for key, name in names.items()}

    def log(self, step: Declaration) -> str:
        return log_of(step, "{job}")

    def environment(self, step: Declaration) -> Callable[[Any], str]:
        return lambda wildcards: str(self.project.root / "envs" / f"{self._job(step, wildcards).environment}.yaml")

    def job(self, step: Declaration) -> Callable[[Any], str]:
        return lambda wildcards: self.parameter(self._job(step, wildcards))

    def command(self, step: Declaration) -> str:
        """Steps share out their own threads, so that no result depends on how a maths library would."""
        return (
            'PYTHONPATH="$EDGEKILN_LIBRARY" PYTHONUTF8=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 '
            f"python -s -P -m edgekiln.steps.{step.module} {{params.job:q}} "
            "--threads {threads} --log {log:q} --output {output:q} --input {input:q}"
        )

    def memory(self, base: int, per_megabyte: float) -> Callable[[Any, Any], int]:
        """MB for a step that holds its inputs several times over."""
        return lambda wildcards, input: base + _scaled(input.size_mb, per_megabyte)

    def gpus(self, wildcards: Any) -> int:
        """Only an engine for this very machine's GPU needs one."""
        tool = self._job(CompileKit, wildcards).tool
        return int(bool(tool and tool["reserve_gpu"]))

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
            steps = [job.record for goal in goals for job in goal.archive.job.chain if not job.spec.is_artifact]
            return list(dict.fromkeys(file.path for file in ends + steps))

        return files

    def _job(self, step: Declaration, wildcards: Any) -> Job:
        try:
            return self.project.jobs[step.rule, wildcards.job]
        except KeyError:
            raise KilnError(f"No target in the config makes '{wildcards.job}' with {step.rule}.") from None

    def _path(self, file: Input) -> str:
        """Paths inside the project stay relative, so that moving it reruns nothing, and others' rules can make them."""
        if not isinstance(file, Given) or not Path(file.path).is_relative_to(Path.cwd()):
            return file.path
        relative = os.path.relpath(file.path)
        given: str = local(file.path if relative.startswith("-") else relative)  # a module's prefix is not put on it
        return given

    def parameter(self, job: Job) -> str:
        if isinstance(job.spec, FetchSource) and job.urls:
            # Snakemake prints and logs parameters, and any user of the machine can read a command line.
            os.environ[job.spec.urls_in] = json.dumps(job.urls)
        return json.dumps(describe_job(job, self.project.root, self.uses_conda), sort_keys=True)


def _scaled(megabytes: Any, factor: float) -> int:
    """An input that is not made yet has no size. Snakemake asks again when it is."""
    return int(megabytes * factor) if isinstance(megabytes, int | float) else 0
