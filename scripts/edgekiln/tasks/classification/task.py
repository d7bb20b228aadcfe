"""Image classification, as a member of the Task interface."""

from collections.abc import Sequence

import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Limits
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.classification import Ranked, best_classes
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.classification.accuracy import KEPT_CLASSES, Answers, compare
from edgekiln.tasks.classification.gallery import Gallery, choose_cards
from edgekiln.tasks.classification.gate import assess
from edgekiln.tasks.classification.parity import parity_error
from edgekiln.tasks.running import run_all
from edgekiln.tasks.task import Assessment, Circumstances, Results, Task


class _Classification:
    parity_error = staticmethod(parity_error)

    def run(self, network: Network, spec: Spec, dataset: Dataset, threads: int) -> list[list[Ranked]]:
        return run_all(network, spec, dataset, threads, _best_few)

    def confidence(self, outputs: Sequence[Array], spec: Spec) -> float:
        return _best_few(outputs, spec)[0].score

    def assess(
        self,
        dataset: Dataset,
        spec: Spec,
        results: Results,
        limits: Limits,
        layers: Sequence[LayerRecord],
        build: Circumstances,
    ) -> Assessment:
        return assess(compare(dataset, spec.labels, _answers(results)), spec.labels, limits, layers, build)

    def gallery(self, dataset: Dataset, spec: Spec, results: Results) -> Gallery:
        return choose_cards(dataset, spec.labels, _answers(results))


def _best_few(outputs: Sequence[Array], spec: Spec) -> list[Ranked]:
    """Outputs that have overflowed count as no opinion."""
    is_finite = np.isfinite(outputs[0]).all()
    return best_classes(outputs if is_finite else [np.zeros(outputs[0].shape)], spec, KEPT_CLASSES)


def _answers(results: Results) -> dict[str, Answers]:
    return {name: Answers.from_json(pictures) for name, pictures in results.items()}


TASK: Task = _Classification()
