"""Proves an import, by running our graph and the user's file on one picture."""

import numpy as np
import onnx

from edgekiln.datasets.shapes import draw_scene
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.quick import QuickWriter
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.model.graph import Model
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.sources.onnx.original import Original
from edgekiln.sources.onnx.simplify import explaining

_TOLERANCE, _HALF_TOLERANCE = 1e-3, 5e-2  # of a tensor's largest value


def prove(model: Model, proto: onnx.ModelProto) -> None:
    """Compare the tensors at the cut. What lies beyond is the user's own tail, or was probed against it."""
    original, pixels = Original.from_json(model.original), prepare(draw_scene(0)[0], model.spec)
    names = list(original.taps)
    if not names:
        return
    with explaining(model.source, (model.spec.width, model.spec.height)):
        expected = original.tapped(proto, names)(pixels)
    for name, ours, theirs in zip(names, onnx_network(QuickWriter(model).build(names))(pixels), expected, strict=True):
        if not np.isfinite(theirs).all():
            raise KilnError(
                f"{model.source}, {original.taps[name]}: the file itself gives NaN or infinity for a test picture. "
                "Check `input`, and that the weights are from a training run that converged."
            )
        error = np.abs(ours.ravel() - theirs.ravel()).max() if ours.size == theirs.size else np.inf
        if not error <= (_HALF_TOLERANCE if original.is_half else _TOLERANCE) * max(np.abs(theirs).max(), 1e-3):
            raise KilnError(
                f"{model.source}, {original.taps[name]}: edgekiln's graph differs from the file by {error:.2g} here, "
                "so it was not imported. Please report this, with the model."
            )
