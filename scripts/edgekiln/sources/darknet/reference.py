"""The gates' reference for a Darknet model is the graph that was read. The tests hold that to Darknet's outputs."""

from pathlib import Path

from edgekiln.model.graph import Model
from edgekiln.model.reference import run_model
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.sources.source import Reference


def _in_numpy(model: Model, _: Path | None) -> Network:
    return lambda pixels: run_model(model, to_float(pixels)[0])


def _in_onnxruntime(model: Model, _: Path | None) -> Network:
    from edgekiln.formats.onnx.quick import float_network  # TensorFlow's environment has no onnxruntime

    return float_network(model)


REFERENCE = Reference(exact=_in_numpy, quick=_in_onnxruntime)
