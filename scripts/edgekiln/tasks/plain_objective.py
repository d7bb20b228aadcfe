"""The part of an Objective that is the same for outputs in which every cell and every channel is read."""

from collections.abc import Sequence

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.spec import Spec


class PlainObjective:
    """Each output keeps its whole range, and all its channels are fitted together."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def saliency(self, outputs: Sequence[Array]) -> Array:
        return np.ones((1, 1), np.float32)

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        return np.zeros(len(values), int), np.ones((1, values.shape[1]))

    def scores(self, outputs: Sequence[Array]) -> list[float]:
        return []

    def is_confident(self, scores: Sequence[float]) -> bool:
        return False

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        return peak

    def ranking_channels(self, name: str, channels: int) -> Array:
        return np.zeros(channels, bool)

    def describe_narrowing(self, compressed: bool) -> str:
        return "The outputs keep the whole range that they had in calibration."
