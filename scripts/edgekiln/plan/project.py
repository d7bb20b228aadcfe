"""A project: its config, with the demo beside it, and the jobs behind each name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgekiln.config.devices import FAMILIES
from edgekiln.config.document import Document, read_document
from edgekiln.config.load import load_config
from edgekiln.config.overlay import overlay
from edgekiln.config.schema import KIT_SUFFIX
from edgekiln.devices.family import planner_of
from edgekiln.errors import KilnError
from edgekiln.plan.targets import Goal, plan_target
from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.spec import StepSpec
from edgekiln.records.steps import DrawDetections
from edgekiln.sources.source import all_sources

CONFIG_FILE = "config.yaml"
LOCK_FILE = "edgekiln.lock"
DEMO = "demo"
HELP = "list_targets"


def workflow_root() -> Path:
    """The folder with the Snakefile: inside the package in a wheel, and above it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "workflow" if (package / "workflow").is_dir() else package.parents[1]


class Project:
    def __init__(self, files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> None:
        """Later files win over earlier ones, and `overrides` over all."""
        self.root = workflow_root()
        document = Document()
        for file in files:
            document = overlay(document, read_document(file, file.name))
        document = overlay(document, Document(dict(overrides or {})))
        demo = self._demo_for(document)
        self.has_demo = demo is not None
        self.config = load_config(overlay(document, demo) if demo else document, {HELP, *declared_steps()})
        self.lock_file = (files[-1].absolute().parent if files else Path.cwd()) / LOCK_FILE
        self.goals: dict[str, Goal] = {}
        self.faults: dict[str, str] = {}  # why a goal has no plan
        self.target_of: dict[str, str] = {}  # for each goal's name
        for name, target in self.config.targets.items():
            names = [name, name + KIT_SUFFIX] if target.compiled and not target.is_swept else [name]
            self.target_of |= dict.fromkeys(names, name)
            try:
                self.goals |= {
                    goal.name: goal
                    for goal in plan_target(self.config, name, os.path.relpath(self.lock_file), self.root)
                }
            except KilnError as error:
                self.faults |= dict.fromkeys(names, f"targets.{name}: {error}")
        self.demo_picture = self._draw_demo() if self.has_demo else None
        ends = [goal.archive for goal in self.goals.values()] + ([self.demo_picture] if self.demo_picture else [])
        self.jobs = {(job.step, job.name): job for end in ends for job in end.job.chain}

    @property
    def names(self) -> list[str]:
        """All that can be asked for."""
        goals = [name for name, target in self.target_of.items() if not self.config.targets[target].is_swept]
        return [*goals, *self.config.groups, *self.config.sweeps]

    def members(self, name: str) -> list[str]:
        if name in self.config.sweeps:
            return list(dict(self.config.sweeps[name].combinations(name)))
        return self.config.groups.get(name, [name])

    def goals_of(self, names: Iterable[str]) -> list[str]:
        """The targets and kits behind these names, each once."""
        return list(dict.fromkeys(goal for name in names for goal in self.members(name)))

    def published_goals(self, names: Iterable[str]) -> list[str]:
        """The goals that building these names publishes."""
        return self.goals_of(name for name in names if self.config.publish and name in self.config.publish.groups)

    def describe(self, name: str) -> str:
        if name in self.config.groups:
            return f"the group of {', '.join(self.members(name))}"
        if sweep := self.config.sweeps.get(name):
            return f"the sweep of {sweep.target} over {' and '.join(sweep.vary)}"
        target = self.config.targets[self.target_of[name]]
        what = "bundle" if name in self.config.targets else "kit, before the vendor's compiler"
        return f"{target.model} for {target.device}, {target.chosen_precision}: the {what}"

    def _demo_for(self, document: Document) -> Document | None:
        """Every project can build the demo, unless it uses one of the demo's names for its own."""
        demo = read_document(self.root / DEMO / CONFIG_FILE, f"{DEMO}/{CONFIG_FILE}")
        own = [document.values.get(section) or {} for section in demo.values]
        taken = {name for entries in own if isinstance(entries, dict) for name in entries}
        if not all(isinstance(entries, dict) for entries in own) or any(
            taken & set(each) for each in demo.values.values()
        ):
            return None
        return demo

    def _draw_demo(self) -> Made:
        goal = self.goals["demo_onnx"]
        bundle, pictures = (
            dict(goal.archive.job.named_inputs())["manifest"],
            dict(goal.verdict.job.named_inputs())["pictures"],
        )
        return Job(DrawDetections[Input](bundle=bundle, pictures=pictures), DEMO).file(DrawDetections.PICTURE)


def declared_steps() -> dict[str, type[StepSpec[Any]]]:
    """Return every step's declaration, by the name of its rule."""
    all_sources()  # importing a source's or a family's plan declares its steps
    for family in FAMILIES:
        planner_of(family)
    return StepSpec.declared
