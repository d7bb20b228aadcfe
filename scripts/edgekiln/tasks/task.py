"""The Task interface: how a model's results are got, judged and shown. See also `tasks.objective`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from edgekiln.datasets.dataset import Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Comparison, Gate, JudgedBy, Limits
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.table import task_module

DEPENDS_ON = ("tasks/*/task.py",)

# Each model's results as JSON holds them: `float`, `shipped`, and `replaced` if activations were replaced.
Results = Mapping[str, Any]


@dataclass(frozen=True)
class Circumstances:
    """What is known of a build, beside its scores."""

    precision: str = "int8"
    evaluation: Dataset | None = None
    calibration: Dataset | None = None
    run_float: Callable[[Dataset], Sequence[Any]] | None = None  # only a failure pays for this


class Assessment(NamedTuple):
    gate: Gate
    accuracy: Comparison | None = None
    judged_by: JudgedBy | None = None


class Task(Protocol):
    def run(self, network: Network, spec: Spec, dataset: Dataset, threads: int) -> Sequence[Any]:
        """Return each picture's results, through the code that prepares and decodes on the device."""

    def confidence(self, outputs: Sequence[Array], spec: Spec) -> float:
        """Return how clear a picture's results are. The clearest of a few becomes the known answer."""

    def parity_error(
        self, outputs: Sequence[Array], spec: Spec, expected: Sequence[Array], original: Spec, precision: str
    ) -> float:
        """Return how far a file's outputs are from the original's, on the scale of `tasks.gates.TOLERANCES`."""

    def assess(
        self,
        dataset: Dataset,
        spec: Spec,
        results: Results,
        limits: Limits,
        layers: Sequence[LayerRecord],
        build: Circumstances,
    ) -> Assessment:
        """Score the results, and give the accuracy gate's verdict."""

    def gallery(self, dataset: Dataset, spec: Spec, results: Results) -> object:
        """Return the pictures that the report's template for this task shows."""


def task_of(spec: Spec) -> Task:
    task: Task = task_module(spec, "task").TASK
    return task
