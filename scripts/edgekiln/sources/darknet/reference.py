"""The gates' reference for a Darknet model is the graph that was read. The tests hold that to Darknet's outputs."""

from pathlib import Path

from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.graph import Model
from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.sources.source import Baseline, Reference


def _in_numpy(model: Model, _: Path | None) -> list[Baseline]:
    return [Baseline(lambda pixels: run_model(model, to_float(pixels)[0]), model.spec)]


def _in_onnxruntime(model: Model, _: Path | None) -> Baseline:
    return Baseline(float_network(model), model.spec)


REFERENCE = Reference(exact=_in_numpy, quick=_in_onnxruntime)
