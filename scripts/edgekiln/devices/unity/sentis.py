"""ONNX that Sentis 1.2 and later read correctly. It is the plain form, less the attributes that Sentis ignores."""

from collections.abc import Sequence
from contextlib import suppress

import onnx

from edgekiln.devices.unity.carried import Operator, UnsupportedError, read_operators
from edgekiln.devices.unity.operators import SENTIS_IGNORES
from edgekiln.devices.unity.rewriting import RewritingWriter
from edgekiln.devices.unity.windows import WINDOWS, axis_weights
from edgekiln.model.nodes import ConvTranspose


class SentisWriter(RewritingWriter):
    summaries = {  # noqa: RUF012
        "mean_by_convolution": "An average pool that counts its padding is a depthwise convolution, because Sentis "
        "never counts it.",
        "sub_pixel_convolution": "A transposed convolution with groups is a plain one and DepthToSpace, because Sentis "
        "up to 2.1 ignores the groups.",
        "resample_by_taps": "A pool or a resize is a sum or a maximum of Gathers, because Sentis ignores one of its "
        "attributes.",
    }

    def conv_transpose(self, node: ConvTranspose, source: str) -> str:
        if node.groups > 1:
            return self.sub_pixel(node, source, self.model.shapes[node.inputs[0]])
        return super().conv_transpose(node, source)

    def inline(self, carried: onnx.ModelProto, inputs: Sequence[str]) -> list[str]:
        nodes, first = self.proto.graph.node, len(self.proto.graph.node)
        results = super().inline(carried, inputs)
        copied = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes[first:]]
        del nodes[first:]
        for node, operator in zip(copied, read_operators(carried), strict=True):
            if _is_misread(operator):
                with suppress(UnsupportedError):  # then the node stays, and the lint names it
                    result = self.resample(node.input[0], axis_weights(operator), operator.kind == "MaxPool")
                    node = onnx.helper.make_node("Identity", [result], node.output, node.name)
            nodes.append(node)
        return results


def _is_misread(operator: Operator) -> bool:
    if operator.kind not in WINDOWS:
        return False
    given = ((operator.attribute(name, usual), usual) for name, usual in SENTIS_IGNORES[operator.kind].items())
    return any(set(value if isinstance(value, list) else [value]) != {usual} for value, usual in given)
