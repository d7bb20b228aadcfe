"""A DPU has dense convolutions, and depthwise ones that write one channel for each that they read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Concat, Conv, Node, Slice
from edgekiln.model.passes.edit import each_node, mixer, substitute
from edgekiln.model.passes.kernels import split_groups, ungrouped
from edgekiln.model.passes.slices import remove_slices


def ungroup(model: Model, fit: DpuFit) -> Model:
    """Give every other convolution the cheapest of its exact forms."""

    def cheapest(model: Model, node: Node) -> Model:
        if not isinstance(node, Conv) or fit.engine(node):
            return model
        forms = (remove_slices(substitute(model, {node.name: nodes})) for nodes in _forms(model, node, fit))
        return min(forms, key=lambda form: form.operations)

    return each_node(model, cheapest)


def _forms(model: Model, conv: Conv, fit: DpuFit) -> Iterator[list[Node]]:
    yield [ungrouped(conv)]
    one_each = replace(conv, inputs=(f"{conv.name}_repeated",), groups=len(conv.weight))
    if conv.depthwise and fit.engine(one_each):
        repeats = np.eye(conv.groups).repeat(len(conv.weight) // conv.groups, axis=0)
        yield [mixer(one_each.inputs[0], conv.inputs[0], repeats, conv.line), one_each]
    # A narrower convolution would leave most of the DPU's multipliers idle, and so save no time.
    per_part = -(-2 * fit.dpu.channel_parallel // conv.weight.shape[1])
    if per_part < conv.groups and conv.name not in model.outputs:
        yield _side_by_side(conv, per_part)


def _side_by_side(conv: Conv, per_part: int) -> list[Node]:
    """Dense convolutions of a few groups each, on slices of the input."""
    cuts, parts = list[Node](), list[Node]()
    for index, (channels, part) in enumerate(split_groups(conv, per_part)):
        name = f"{conv.name}_group{index * per_part}"
        cut = Slice(name=f"{name}_in", inputs=conv.inputs, start=channels.start, stop=channels.stop, line=conv.line)
        cuts.append(cut)
        parts.append(replace(part, name=name, inputs=(cut.name,)))
    return [*cuts, *parts, Concat(name=conv.name, inputs=tuple(part.name for part in parts), line=conv.line)]
