"""The models' results on the gate's pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgekiln.datasets.dataset import Dataset, load_dataset
from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.files import load_model
from edgekiln.records.files import read_json
from edgekiln.records.steps import Scored
from edgekiln.tasks.task import Results, task_of


def read_results(job: Scored[Path]) -> tuple[Dataset, Results] | None:
    """Return the gate's pictures and each model's results, or None for a target that has no such pictures."""
    if not (job.pictures and job.original and job.shipped):
        return None
    return load_dataset(job.pictures), read_json(job.original) | read_json(job.shipped)


def run_in_float(model_file: Path, dataset: Dataset, threads: int) -> Sequence[Any]:
    model = load_model(model_file)
    return task_of(model.spec).run(float_network(model), model.spec, dataset, threads)
