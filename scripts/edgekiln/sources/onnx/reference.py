"""The gates' reference for an ONNX model is the user's own file, so that a fault of the importer cannot pass."""

from pathlib import Path

import onnx

from edgekiln.model.graph import Model
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.sources.onnx.layouts import Layout
from edgekiln.sources.onnx.original import Original
from edgekiln.sources.source import Baseline, Reference


def _whole(model: Model, path: Path | None) -> Baseline:
    """The file's own outputs, with a spec that reads them."""
    assert path
    original, spec = Original.from_json(model.original), model.spec
    if original.layout:
        spec = spec._replace(heads=(Layout(**original.layout),))
    elif spec.task == "classify":
        spec = spec._replace(heads=(ClassHead(spec.tensors[0], softmax=original.is_logits),))
    return Baseline(original.network(onnx.load(path)), spec, original.is_half)


def _whole_and_heads(model: Model, path: Path | None) -> list[Baseline]:
    """A detector's raw heads are compared too, since its outputs may hold only a few boxes, or none."""
    assert path
    original, baselines = Original.from_json(model.original), [_whole(model, path)]
    if original.layout and original.taps.keys() >= set(model.outputs):
        baselines.append(Baseline(original.tapped(onnx.load(path), model.outputs), model.spec, original.is_half))
    return baselines


REFERENCE = Reference(exact=_whole_and_heads, quick=_whole)
