"""One run of one step, as the plan knows it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from edgekiln.config.layout import ARTIFACTS, WORK
from edgekiln.store.digest import sha256_json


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


@dataclass(frozen=True, eq=False)
class Job:
    step: str
    subject: str  # the model, data set or target that messages name
    inputs: dict[str, Input | list[Input] | None] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # these decide the result, so the cache key covers them
    local: dict[str, Any] = field(default_factory=dict)  # these only say how to get there, or how to word a message
    urls: tuple[str, ...] = ()  # they may hold credentials, so they reach the step in its environment
    environment: str = "onnx"
    family: str | None = None  # the package under devices/ that the step loads by name
    is_artifact: bool = False  # whether it writes to artifacts/<subject>

    @cached_property
    def name(self) -> str:
        """The rule's wildcard. Jobs that would do the same work get the same name, and so run once."""
        if self.is_artifact:
            return self.subject
        # A user's file counts by its key, so that a project keeps its jobs when it is moved.
        inputs = [(name, each.key if isinstance(each, Given) else each.path) for name, each in self.named_inputs()]
        return f"{self.subject}-{sha256_json([inputs, self.settings, self.local])[:10]}"

    @property
    def folder(self) -> str:
        return f"{ARTIFACTS}/{self.name}" if self.is_artifact else f"{WORK}/{self.step}/{self.name}"

    @property
    def log(self) -> str:
        return f"{WORK}/logs/{self.step}/{self.name}.log"

    def file(self, name: str) -> Made:
        return Made(self, name)

    def named_inputs(self) -> Iterator[tuple[str, Input]]:
        for name, value in self.inputs.items():
            yield from ((name, each) for each in (value if isinstance(value, list) else [value]) if each)

    @cached_property
    def chain(self) -> list["Job"]:
        """This job and all that it depends on, in an order that they can run in."""
        earlier = [job for _, each in self.named_inputs() if isinstance(each, Made) for job in each.job.chain]
        return list({(job.step, job.name): job for job in [*earlier, self]}.values())
