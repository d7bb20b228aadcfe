"""Dilation and padding beyond a DPU's limits, as larger kernels with zeros in them."""

from edgekiln.devices.vitis.fit import DpuFit, excess_padding
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, Node
from edgekiln.model.passes.edit import each_node, substitute
from edgekiln.model.passes.kernels import bordered, undilated


def fill_kernels(model: Model, fit: DpuFit) -> Model:
    def fill(model: Model, node: Node) -> Model:
        if not isinstance(node, Conv):
            return model
        # A kernel that would grow too large is left alone, for the fit check to report as the user wrote it.
        largest = (fit.engine(node) or fit.dpu.conv).kernel
        conv = undilated(node) if node.dilation > 1 and not fit.dilates(node) and max(node.span) <= largest else node
        excess = excess_padding(conv, model.shapes[conv.inputs[0]])
        if excess and max(conv.weight.shape[2:]) + 2 * excess <= largest:
            conv = bordered(conv, excess)
        return model if conv is node else substitute(model, {node.name: [conv]})

    return each_node(model, fill)
