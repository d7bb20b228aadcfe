"""What happens before and after Snakemake's jobs.

Snakemake's own hooks will not do. `onstart` comes after environments are built, which is too late to say that a tool
is missing, and no hook runs when there is nothing to do. So this module wraps Snakemake's internals.
pyproject.toml holds Snakemake to one minor release for that reason.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock
from snakemake.deployment.conda import Env
from snakemake.exceptions import CreateCondaEnvironmentException, WorkflowError

from edgekiln.config import machine
from edgekiln.devices.family import planner_of
from edgekiln.errors import KilnError, did_you_mean
from edgekiln.plan.checks import find_obstacle
from edgekiln.plan.conda import provide_conda
from edgekiln.plan.ending import end_build
from edgekiln.plan.outcomes import Outcome, failure_file
from edgekiln.plan.project import HELP
from edgekiln.plan.snakemake.locks import hold_project
from edgekiln.plan.snakemake.terminal import quieten_terminal
from edgekiln.plan.snakemake.wiring import Wiring
from edgekiln.plan.stale import forget_damaged_archives, forget_stale_downloads, forget_upgraded_tools
from edgekiln.plan.summary import list_targets, summarize
from edgekiln.plan.withdrawal import forget_marked_reports


def start(workflow: Any, config: Mapping[str, Any]) -> Wiring:
    """Read the config, and return what the rules need."""
    with _ending_on_errors():
        wiring = Wiring(workflow, config)
    if workflow.deployment_settings.conda_prefix is None:
        workflow.deployment_settings.conda_prefix = machine.home() / "envs"
    _Build(workflow, wiring)
    return wiring


def _end(message: str, status: int) -> NoReturn:
    print(f"\n{message}", file=sys.stderr if status else sys.stdout, flush=True)
    sys.exit(status)


@contextmanager
def _ending_on_errors() -> Iterator[None]:
    try:
        yield
    except KilnError as error:
        _end(str(error), 1)


class _Build:
    def __init__(self, workflow: Any, wiring: Wiring) -> None:
        self.workflow, self.wiring, self.project = workflow, wiring, wiring.project
        self.asked: list[str] = []  # our targets and groups among those on the command line
        self._prepare_dag, workflow._prepare_dag = workflow._prepare_dag, self.prepare_dag
        self._execute, workflow.execute = workflow.execute, self.execute

    @property
    def in_charge(self) -> bool:
        """False in someone else's workflow, and in the Snakemake that a cluster starts for one job."""
        return self.wiring.is_main and not self.workflow.dag_settings.target_jobs

    @property
    def is_real(self) -> bool:
        workflow = self.workflow
        return workflow.executor_plugin is not None and not workflow.dryrun and not workflow.touch

    @property
    def goals(self) -> list[str]:
        return self.project.goals_of(self.asked)

    def prepare_dag(self, *arguments: Any, **options: Any) -> None:
        with _ending_on_errors():
            if self.in_charge:
                self._check_request()
            if self.wiring.uses_conda:
                provide_conda(machine.home())
                _create_environments_in_turn()
        self._prepare_dag(*arguments, **options)
        if self.in_charge and self.is_real:
            hold_project()
            self._clear_earlier_run()

    def execute(self, executor_plugin: Any, **options: Any) -> None:
        output = self.workflow.output_settings
        wants_detail = output.verbose or output.printshellcmds or executor_plugin.common_settings.dryrun_exec
        if self.in_charge and not wants_detail and not _has_own_rules(self.workflow, self.wiring):
            quieten_terminal()
        try:
            self._execute(executor_plugin, **options)
        except WorkflowError as error:
            no_environment = isinstance(error, CreateCondaEnvironmentException)
            if not (self.asked and self.is_real and (no_environment or "At least one job" in str(error))):
                raise
            if no_environment:
                print(f"{error}\nCheck the network, and that conda-forge and PyPI can be reached.", file=sys.stderr)
            self._finish(failed=True)
        if self.asked and self.is_real:
            self._finish(failed=False)

    def _check_request(self) -> None:
        targets = sorted(map(str, self.workflow.dag_settings.targets))
        has_no_default = self.workflow.default_target in (None, HELP)  # `include:` does not pass ours on
        is_bare = not targets and not self.workflow.dag_settings.forcerun and has_no_default
        if (is_bare or targets == [HELP]) and self.workflow.executor_plugin is not None:
            _end(list_targets(self.project), 0)
        for name in filter(self._is_unknown, targets):
            offer = did_you_mean(name, self.project.names)
            raise KilnError(f"There is no target '{name}'.{offer} Run `snakemake` alone to list them.")
        self.asked = [name for name in targets if name in self.project.names]
        obstacles = {goal: find_obstacle(self.project, goal, tools=self.is_real) for goal in self.goals}
        self.wiring.blocked = {goal: obstacle for goal, obstacle in obstacles.items() if obstacle}
        if self.wiring.blocked and not self.is_real:
            raise KilnError(summarize([Outcome(goal, failure=text) for goal, text in self.wiring.blocked.items()]))
        if self.wiring.blocked and len(self.wiring.blocked) == len(self.goals) and self.asked == targets:
            self._finish(failed=True)

    def _is_unknown(self, name: str) -> bool:
        may_be_a_file = "/" in name or os.path.exists(name) or _has_own_rules(self.workflow, self.wiring)
        return not (self.workflow.is_rule(name) or may_be_a_file)

    def _clear_earlier_run(self) -> None:
        goals = [goal for goal in self.goals if goal not in self.wiring.blocked]
        jobs = {job for goal in goals for job in self.project.goals[goal].archive.job.chain}
        for job in jobs:
            failure_file(job).unlink(missing_ok=True)
        with _ending_on_errors():
            forget_stale_downloads(jobs, self.project.lock_file)
        for goal in (self.project.goals[name] for name in goals):
            forget_upgraded_tools(goal.archive.job.chain, planner_of(self.project.config.targets[goal.target].family))
        forget_marked_reports(self.project, goals)
        forget_damaged_archives(self.project.goals[goal] for goal in goals)

    def _finish(self, failed: bool) -> None:
        dag = self.workflow.dag
        unfinished = {str(log) for job in dag.needrun_jobs() for log in job.log} if dag is not None else set()
        ending = end_build(self.project, self.asked, self.wiring.blocked, unfinished)
        for warning in ending.warnings:
            print(warning, file=sys.stderr, flush=True)
        if failed or ending.failed:
            _end(ending.text, 1)
        print(f"\n{ending.text}", flush=True)


def _has_own_rules(workflow: Any, wiring: Wiring) -> bool:
    """Whether a Snakefile that includes ours adds rules, which may make files of any name."""
    return any(not Path(rule.snakefile).is_relative_to(wiring.project.root) for rule in workflow.rules)


def _create_environments_in_turn() -> None:
    """Snakemake takes an environment that another build is still creating for a broken one, and deletes it."""
    create = Env.create

    def create_in_turn(environment: Any, dryrun: bool = False) -> Any:
        if dryrun or Path(f"{environment.address}.env_setup_done").exists():
            return create(environment, dryrun)
        machine.home().mkdir(parents=True, exist_ok=True)
        with FileLock(machine.home() / "envs.lock"):
            return create(environment, dryrun)

    if create.__name__ != create_in_turn.__name__:
        Env.create = create_in_turn
