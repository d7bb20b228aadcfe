"""`tensors`, as a member of the Task interface."""

from collections.abc import Sequence

import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Limits
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.channels import as_channels, tensor_heads
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.running import run_all
from edgekiln.tasks.task import Assessment, Circumstances, Results, Task
from edgekiln.tasks.tensors.agreement import Packed, compare
from edgekiln.tasks.tensors.gallery import choose_scenes
from edgekiln.tasks.tensors.gate import assess
from edgekiln.tasks.tensors.parity import parity_error
from edgekiln.tasks.tensors.sketch import pack_outputs


class _Tensors:
    parity_error = staticmethod(parity_error)
    gallery = staticmethod(choose_scenes)

    def run(self, network: Network, spec: Spec, dataset: Dataset, threads: int) -> Packed:
        return run_all(network, spec, dataset, threads, pack_outputs)

    def confidence(self, outputs: Sequence[Array], spec: Spec) -> float:
        """The picture in which the channels vary most is the one on which a fault shows best."""
        total = 0.0
        for output, head in zip(outputs, tensor_heads(spec), strict=True):
            values = as_channels(output, head, spec) if head.fits(output) else np.zeros((1, 0))
            spreads = values.std(axis=1 if values.shape[1] > 1 else 0, dtype=np.float64) if values.size else 0.0
            total += float(np.mean(np.log(spreads + 1e-9)))
        return total

    def assess(
        self,
        dataset: Dataset,
        spec: Spec,
        results: Results,
        limits: Limits,
        layers: Sequence[LayerRecord],
        build: Circumstances,
    ) -> Assessment:
        return assess(compare(dataset, spec, results), limits, layers, build)


TASK: Task = _Tensors()
