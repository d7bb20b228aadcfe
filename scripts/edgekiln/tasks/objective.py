"""The Objective interface: all that the quantizer may know of a task."""

from collections.abc import Sequence
from typing import Any, Protocol

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.table import task_module

DEPENDS_ON = ("tasks/*/objective.py",)


class Objective(Protocol):
    """`outputs` are one picture's, in the order of the spec's tensors. `name` is the name of one of those tensors."""

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        """Return, for each value of each output, what a small squared error in it costs the results."""

    def saliency(self, outputs: Sequence[Array]) -> Array:
        """Return a map, of any size, of how much each place in the picture matters."""

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        """Group an output's channels, given as channels x cells, by the cells in which the decoder reads them.

        Return each channel's group, and each group's weight for each cell.
        """

    def scores(self, outputs: Sequence[Array]) -> list[float]:
        """Return the scores of the results that an evaluation would count."""

    def is_confident(self, scores: Sequence[float]) -> bool:
        """Return whether a model with these scores can do with the narrow range of `output_limit`."""

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        """Return the largest magnitude that an output must hold."""

    def ranking_channels(self, name: str, channels: int) -> Array:
        """Return a mask of the channels that rank results, which should keep their order where they saturate."""

    def describe_narrowing(self, compressed: bool) -> str:
        """Tell the user what the narrow range means. `compressed` is whether ranking channels were compressed."""

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Spec
    ) -> tuple[float, list[Array]]:
        """Return a student's distance from its teacher, and half the gradient of that at each output."""

    def predict(self, outputs: Sequence[Array]) -> Sequence[Any]:
        """Return the decoded results, for the methods below. They are empty if the picture shows nothing."""

    def mismatch(self, first: Sequence[Any], second: Sequence[Any]) -> float:
        """Return how far two models' predictions for the same pictures are apart."""

    def estimated_loss(self, original: Sequence[Any], other: Sequence[Any]) -> float:
        """Return about how many points the gate would find lost, on the scale of its `max_loss`."""

    def unseen_labels(self, predictions: Sequence[Any]) -> list[str]:
        """Return the classes that no picture shows."""


def objective_for(spec: Spec) -> Objective:
    objective: Objective = task_module(spec, "objective").make_objective(spec)
    return objective
