"""Runs the user's own file in onnxruntime, fed as the user's own program would feed it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from edgekiln.formats.onnx.session import open_session
from edgekiln.runtime.arrays import Array, Network
from edgekiln.sources.onnx.port import Normalization, Port, feed


class Original(NamedTuple):
    """How to run the file. The model keeps this, apart from its own graph."""

    port: Port
    normalization: Normalization
    is_half: bool
    outputs: dict[str, bool]  # those that the gates read, in their order, and whether each has a batch axis
    taps: dict[str, str]  # for the outputs of our graph, the tensors of the file that hold the same values
    layout: dict[str, Any] | None = None  # of a detector's outputs
    is_logits: bool = False  # whether a classifier's output still needs a softmax

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Original":
        return Original(**data)._replace(port=Port(*data["port"]), normalization=Normalization(*data["normalization"]))

    def network(self, proto: onnx.ModelProto) -> Network:
        return self._running(proto, self.outputs)

    def tapped(self, proto: onnx.ModelProto, names: Sequence[str]) -> Network:
        """Return a network that gives the file's own values for some outputs of our graph."""
        opened = onnx.ModelProto()
        opened.CopyFrom(proto)
        declared = {tensor.name for tensor in proto.graph.output}
        opened.graph.output.extend(onnx.ValueInfoProto(name=tap) for tap in set(self.taps.values()) - declared)
        network = self._running(opened, dict.fromkeys(self.taps.values(), True))
        order = [list(dict.fromkeys(self.taps.values())).index(self.taps[name]) for name in names]
        return lambda pixels: list(map(network(pixels).__getitem__, order))

    def _running(self, proto: onnx.ModelProto, outputs: Mapping[str, bool]) -> Network:
        session = open_session(proto)

        def run(pixels: Array) -> list[Array]:
            results = session.run(list(outputs), {self.port.name: feed(pixels, self.port, self.normalization)})
            pairs = zip(results, outputs.values(), strict=True)
            return [np.asarray(result[0] if is_batched else result, np.float32) for result, is_batched in pairs]

        return run
