"""A model as the two files that TensorFlow's users get."""

from pathlib import Path

from edgekiln.devices.tensorflow.outputs import with_own_shapes
from edgekiln.devices.tensorflow.plan import ExportTensorflow
from edgekiln.formats.graphdef.protos import to_bytes
from edgekiln.formats.graphdef.writer import GraphWriter
from edgekiln.formats.keras.h5 import write_h5
from edgekiln.model.activations import Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv

KERAS_FILE = ExportTensorflow.KERAS


def write_tensorflow(model: Model, frozen: Path) -> None:
    """Write the frozen graph to that path, and the Keras file beside it."""
    model = with_own_shapes(model)
    frozen.write_bytes(to_bytes(_CpuGraphWriter(model).build(free_batch=True)))
    write_h5(model, frozen.parent / KERAS_FILE)


class _CpuGraphWriter(GraphWriter):
    """TensorFlow's oneDNN pass fuses Conv2D, BiasAdd, Add and LeakyRelu into one op, and resets the slope to 0.2.

    So a leaky activation is one op only straight after a convolution. AMD's tools need the plain form everywhere.
    """

    def activate(self, activation: Activation, source: str) -> str:
        if activation.kind != "leaky" or isinstance(self.model.by_name[self.scope], Conv):
            return super().activate(activation, source)
        below = self.op("Mul", self.op("Relu", self.op("Neg", source)), self.constant("slope", activation.slope))
        return self.op("Sub", self.op("Relu", source), below)
