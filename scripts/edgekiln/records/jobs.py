"""One run of one step, as the plan knows it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from edgekiln.digest import sha256_json
from edgekiln.records.files import RECORD
from edgekiln.records.layout import ARTIFACTS, WORK
from edgekiln.records.spec import Output, StepSpec, Tool


class Made(NamedTuple):
    """A file that a job makes."""

    job: "Job"
    name: str

    @property
    def path(self) -> str:
        return f"{self.job.folder}/{self.name}"


class Given(NamedTuple):
    """A user's file or folder."""

    path: str
    key: str  # of the config, for messages


Input = Made | Given


def folder_of(step: type[StepSpec[Any]], job: str) -> str:
    return f"{ARTIFACTS}/{job}" if step.is_artifact else f"{WORK}/{step.rule}/{job}"


def log_of(step: type[StepSpec[Any]], job: str) -> str:
    return f"{WORK}/logs/{step.rule}/{job}.log"


@dataclass(frozen=True, eq=False)
class Job:
    spec: StepSpec[Input]
    subject: str  # the model, data set or target that messages name
    environment: str = "onnx"
    plugins: tuple[str, ...] = ()  # modules that the step imports by name, so that its code digest covers them
    urls: tuple[str, ...] = ()  # they may hold credentials, so they reach the step in its environment

    @property
    def step(self) -> str:
        return self.spec.rule

    @cached_property
    def name(self) -> str:
        """The rule's wildcard. Jobs that would do the same work get the same name, and so run once."""
        if self.spec.is_artifact:
            return self.subject
        # A user's file counts by its key, so that a project keeps its jobs when it is moved.
        inputs = [(name, each.key if isinstance(each, Given) else each.path) for name, each in self.named_inputs()]
        return f"{self.subject}-{sha256_json([inputs, self.spec.values('setting', 'local')])[:10]}"

    @property
    def folder(self) -> str:
        return folder_of(type(self.spec), self.name)

    @property
    def log(self) -> str:
        return log_of(type(self.spec), self.name)

    @property
    def tool(self) -> Tool | None:
        """The vendor's tool, which a step that calls one declares under this name."""
        return getattr(self.spec, "tool", None)

    @property
    def record(self) -> Made:
        return Made(self, RECORD)

    def file(self, output: Output) -> Made:
        assert self.makes(output), f"{self.step} does not declare {output}"
        return Made(self, output.format(job=self.name))

    def makes(self, output: Output) -> bool:
        return output in self.spec.declared_outputs().values()

    def named_inputs(self) -> Iterator[tuple[str, Input]]:
        for name, value in self.spec.values("input", "inputs", "after").items():
            yield from ((name, each) for each in (value if isinstance(value, list) else [value]) if each)

    @cached_property
    def chain(self) -> list["Job"]:
        """This job and all that it depends on, in an order that they can run in."""
        earlier = [job for _, each in self.named_inputs() if isinstance(each, Made) for job in each.job.chain]
        return list({(job.step, job.name): job for job in [*earlier, self]}.values())
