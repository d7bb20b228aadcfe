"""Which activations are replaced, and by what. A DPU lacks Mish and Swish."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SWISH, LEAKY, MISH, RELU, SWISH, Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.model.rewrite import Rewrite
from edgekiln.quantize.rounding import LayerFit
from edgekiln.records.export import Substitute
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import to_float


@dataclass(frozen=True)
class Replacement:
    model: Model  # in float
    rewrite: Rewrite


def replaceable(model: Model) -> list[Conv]:
    """Return the convolutions that end in Mish or Swish. Any other node that does is refused."""
    for node in model.nodes:
        if node.activation in (MISH, SWISH) and not isinstance(node, Conv):
            raise KilnError(
                f"{model.where(node)}: {node.activation.kind} can only be replaced after a convolution."
                " Train the model with a linear activation here, or choose another device."
            )
    return [conv for conv in model.convs if conv.activation in (MISH, SWISH)]


def substitutes(model: Model, substitute: Substitute) -> dict[str, Activation]:
    """Return the new activation of each replaceable convolution. A stock DPU has no leaky after a depthwise one."""
    return {
        conv.name: HARD_SWISH if substitute != "leaky" else RELU if conv.depthwise else LEAKY
        for conv in replaceable(model)
    }


def describe_replacement(original: Model, substitute: Substitute, tuned_samples: int) -> Rewrite:
    convs = replaceable(original)
    also = f", and then tuned on {tuned_samples:,} augmented samples of them" if tuned_samples else ""
    old = " and ".join(sorted({conv.activation.kind.capitalize() for conv in convs}))
    summary = (
        f"The DPU has no {old}, so {len(convs)} layers now use a fitted {substitute.replace('_', '-')}, and all weights"
        f" were refitted on the calibration pictures{also}. This changes the model's outputs."
    )
    return Rewrite("replace_activations", summary, tuple(conv.name for conv in convs), exact=False)


@dataclass(frozen=True)
class FloatFormat:
    """The number format of a refit that rounds nothing."""

    model: Model
    steps: dict[str, float] = field(default_factory=dict)

    def feed(self, pixels: Array) -> Array:
        return np.asarray(to_float(pixels)[0], np.float16)

    def writer(self) -> OnnxWriter:
        return OnnxWriter(self.model)

    def quantize_weights(self, fitted: LayerFit) -> tuple[Conv, None]:
        return fitted.as_conv(fitted.solution), None

    def finish(self, model: Model, layers: Mapping[str, None]) -> Model:
        return model
