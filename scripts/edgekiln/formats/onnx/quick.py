"""The float model as the build itself runs it: the same function as the file that ships, in quicker ops."""

from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import MISH, Activation
from edgekiln.model.graph import Model
from edgekiln.runtime.arrays import Network


def float_network(model: Model) -> Network:
    """A function from prepared pixels to the heads."""
    return onnx_network(QuickWriter(model).build())


class QuickWriter(OnnxWriter):
    def activate(self, activation: Activation, source: str) -> str:
        if activation != MISH:
            return super().activate(activation, source)
        # tanh(softplus(x)) is (1 - s²) / (1 + s²) with s = sigmoid(-x), and onnxruntime's Softplus is slow.
        falling = self.op("Sigmoid", self.op("Neg", source))
        square, one = self.op("Mul", falling, falling), self.constant(1)
        return self.op("Mul", source, self.op("Div", self.op("Sub", one, square), self.op("Add", one, square)))
