"""Runs a network over the gate's pictures."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from edgekiln.datasets.dataset import Dataset, Sample
from edgekiln.progress import progress
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec

Result = TypeVar("Result")


def run_all(
    network: Network, spec: Spec, dataset: Dataset, threads: int, keep: Callable[[Sequence[Array], Spec], Result]
) -> list[Result]:
    """Return what `keep` makes of each picture's outputs."""

    def run(sample: Sample) -> Result:
        return keep(network(prepare(sample.picture(), spec)), spec)

    with ThreadPoolExecutor(threads) as pool:
        return list(progress(pool.map(run, dataset.samples), len(dataset.samples), "pictures scored"))


def has_variety(dataset: Dataset) -> bool:
    """Return whether there are two different pictures, so that a sound model's results would differ too."""
    return len({(sample.sha256, sample.alteration) for sample in dataset.samples}) > 1
