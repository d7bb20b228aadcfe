"""The Source interface, and the table of its members. It loads no numerical library.

A source is a package here. Its plan.py offers SOURCE, and its reference.py offers REFERENCE.
"""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from edgekiln.errors import KilnError
from edgekiln.records.jobs import Input
from edgekiln.records.spec import Output, StepSpec

if TYPE_CHECKING:
    from edgekiln.config.models import ModelConfig
    from edgekiln.model.graph import Model
    from edgekiln.runtime.arrays import Network
    from edgekiln.runtime.tasks.spec import Spec

DEPENDS_ON = ("sources/*/plan.py",)
SOURCES = {"darknet": "cfg", "onnx": "onnx"}  # each package, and the key that marks a model in the config as its own


@dataclass(frozen=True)
class ModelSource:
    name: str
    files: tuple[str, ...]  # the model's keys that name files, which are also the inputs of its step
    options: tuple[str, ...]  # its other keys, which are also settings of its step
    step: type[StepSpec[Any]]  # it writes model.npz
    plan_read: Callable[["ModelConfig", Mapping[str, Input]], StepSpec[Input]]  # takes the files that are given
    file_name: Callable[[str, Mapping[str, Any]], str]  # what a file must be called in a rebuild, from the settings
    original: Output | None = None  # the file that the reference runs, where it does not run the model that was read
    has_foreign_operators: bool = False  # whether its models may hold operators that some device cannot take


class Baseline(NamedTuple):
    """The user's original, running."""

    network: "Network"
    spec: "Spec"  # says how to read its outputs
    is_half: bool = False  # whether it computes in float16, and so is less exact than a float32 copy


@dataclass(frozen=True)
class Reference:
    """Runs the user's original, which the gates compare with. Each takes the model and the `original` file."""

    exact: Callable[["Model", Path | None], list[Baseline]]  # share no code with any exporter; run on one picture
    quick: Callable[["Model", Path | None], Baseline]  # for the accuracy gate's pictures


def all_sources() -> list[ModelSource]:
    return [_module(name, "plan").SOURCE for name in SOURCES]


def source_of(model: "ModelConfig") -> ModelSource:
    return next(source for source in all_sources() if getattr(model, SOURCES[source.name]))


def source_read_by(step: str) -> ModelSource | None:
    """Return the source whose step has this name, as in a manifest."""
    return next((source for source in all_sources() if source.step.rule == step), None)


def reference_of(source: str) -> Reference:
    reference: Reference = _module(source, "reference").REFERENCE
    return reference


def _module(source: str, module: str) -> ModuleType:
    if source not in SOURCES:
        raise KilnError(f"There is no source '{source}'. The sources are: {', '.join(SOURCES)}.")
    return importlib.import_module(f"edgekiln.sources.{source}.{module}")
