"""Which activations are replaced, and by what. A DPU lacks Mish and Swish."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.model.activations import HARD_SWISH, LEAKY, MISH, RELU, SWISH, Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, Node
from edgekiln.model.rewrite import Rewrite, SecondTerms
from edgekiln.quantize.kernels import Kernel, float_kernel
from edgekiln.quantize.rounding import LayerFit
from edgekiln.records.export import Substitute
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import to_float


class Replacement(NamedTuple):
    model: Model  # in float
    rewrite: Rewrite
    second_terms: tuple[SecondTerms, ...]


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


def with_activations(model: Model, new: Mapping[str, Activation]) -> Model:
    nodes = (replace(node, activation=new.get(node.name, node.activation)) for node in model.nodes)
    return replace(model, nodes=tuple(nodes))


def describe_replacement(original: Model, model: Model, substitute: Substitute, tuned_samples: int) -> Replacement:
    convs, operations = replaceable(original), model.operations - original.operations
    terms = tuple(_second_terms(original, model, conv) for conv in original.convs if conv.name in model.by_name)
    doubled = sum(each.doubled for each in terms)
    also = f", and then tuned on {tuned_samples:,} augmented samples of them" if tuned_samples else ""
    old = " and ".join(sorted({conv.activation.kind.capitalize() for conv in convs}))
    relus = sum(model.by_name[conv.name].activation == RELU for conv in convs) * (substitute == "auto")
    new = "leaky" if substitute == "leaky" else "ReLU" if relus == len(convs) else "hard-swish"
    new += f" ({relus} of them ReLU)" * (0 < relus < len(convs))
    summary = (
        f"The DPU has no {old}, so {len(convs)} layers now use a fitted {new}, "
        f"and all weights were refitted on the calibration pictures{also}. This changes the model's outputs."
    )
    if doubled:
        summary += (
            f" {doubled:,} of their {sum(len(conv.bias) for conv in convs):,} channels use the sum of two, which takes "
            f"{model.operations / original.operations:.2f} times the operations and "
            f"{model.bytes_moved / original.bytes_moved:.2f} times the bytes moved."
        )
    rewrite = Rewrite("replace_activations", summary, tuple(conv.name for conv in convs), False, operations)
    return Replacement(model, rewrite, tuple(each for each in terms if each.added_operations))


def _second_terms(original: Model, model: Model, conv: Conv) -> SecondTerms:
    wider, (channels, height, width) = model.by_name[conv.name], original.shapes[conv.name]
    assert isinstance(wider, Conv)
    weights = wider.weight.size - conv.weight.size
    maps = sum(int(np.prod(model.shapes[name]) - np.prod(original.shapes[name])) for name in (conv.name, *conv.inputs))
    return SecondTerms(conv.name, channels, len(wider.bias) - channels, 2 * weights * height * width, weights + maps)


@dataclass(frozen=True)
class FloatFormat:
    """The number format of a refit that rounds nothing."""

    model: Model
    steps: dict[str, float] = field(default_factory=dict)

    def feed(self, pixels: Array) -> Array:
        return np.asarray(to_float(pixels)[0], np.float16)

    def kernel(self, node: Node, layer: None) -> Kernel:
        return float_kernel(self.model, node, self.steps)

    def quantize_weights(self, fitted: LayerFit) -> tuple[Conv, None]:
        return fitted.as_conv(fitted.solution), None

    def finish(self, model: Model, layers: Mapping[str, None]) -> Model:
        return model
