"""A model whose weights can change, and how far its detections are from those of the original."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from edgekiln.formats.onnx.quick import float_network
from edgekiln.formats.onnx.session import open_session
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv
from edgekiln.quantize.gradients import backward, weight_gradient
from edgekiln.quantize.heads import error_costs, useful_limit
from edgekiln.quantize.raw import RawWriter
from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.pictures import to_float
from edgekiln.runtime.spec import Head

_BOX, _CLASSES = 200.0, 0.1  # classes come near enough of themselves. It is a box's last per cent that needs help
_EDGE = 0.02  # of a cell: how near its edge a centre is asked to go


class Pupil:
    def __init__(self, model: Model, original: Model, ceilings: Mapping[str, float]) -> None:
        """`ceilings` names tensors, each with a value that it is pressed to stay under."""
        self.model = model.with_nodes(
            replace(node, weight=node.weight.copy(), bias=node.bias.copy()) if isinstance(node, Conv) else node
            for node in model.nodes
        )
        self.parameters: dict[str, Array] = {  # the model's own arrays
            f"{conv.name}/{role}": getattr(conv, role) for conv in self.model.convs for role in ("weight", "bias")
        }
        self._teacher, self._taught = float_network(original), original.spec.heads
        self._ceilings = ceilings
        writer = _OpenWriter(self.model)
        proto = writer.build_raw()
        activated = [name for name, tensor in writer.raw.items() if name != tensor]
        proto.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in activated)
        self._raw, self._names = writer.raw, [output.name for output in proto.graph.output]
        self._session = open_session(proto)

    def distance(self, pixels: Array) -> float:
        return self._compare(pixels, self._run(pixels))[0]

    def gradients(self, pixels: Array, pressure: float) -> tuple[float, dict[str, Array]]:
        """The distance, and half the gradient of it plus `pressure` times the mean squared excess of each channel."""
        values = self._run(pixels)
        distance, seeds = self._compare(pixels, values)
        for name, ceiling in self._ceilings.items():
            if name not in seeds and values[name].max() > ceiling:
                seeds[name] = np.maximum(values[name] - ceiling, 0) * (pressure / values[name][0].size)
        raw = {INPUT: values[INPUT]} | {name: values[tensor] for name, tensor in self._raw.items()}
        found = {}
        for name, gradient, _ in backward(self.model, raw, seeds):
            if isinstance(conv := self.model.by_name[name], Conv):
                found[f"{name}/weight"] = weight_gradient(conv, gradient, values[conv.inputs[0]])
                found[f"{name}/bias"] = gradient.sum(axis=(1, 2))
        return distance, found

    def _run(self, pixels: Array) -> dict[str, Array]:
        image = to_float(pixels)
        outputs = self._session.run(self._names, {INPUT: image, **self.parameters})
        return {INPUT: image[0]} | {name: output[0] for name, output in zip(self._names, outputs, strict=True)}

    def _compare(self, pixels: Array, values: Mapping[str, Array]) -> tuple[float, dict[str, Array]]:
        """The distance, and half its gradient at each head. Logits that are both beyond a head's range are equal."""
        distance, seeds = 0.0, {}
        for head, taught, output in zip(self.model.spec.heads, self._taught, self._teacher(pixels), strict=True):
            limit = useful_limit(head, np.inf, sure=False)
            wanted, got = _as_head(output, taught, head).clip(-limit, limit), values[head.output].clip(-limit, limit)
            costs = error_costs((wanted + got) / 2, head, self.model.spec, _BOX, _CLASSES)
            seeds[head.output] = costs * (got - wanted)
            distance += float(np.vdot(seeds[head.output], got - wanted))
        return distance, seeds


def _as_head(output: Array, old: Head, new: Head) -> Array:
    """The values that give the same boxes under another head's decoding, as far as they can."""
    if new.logistic and not old.logistic:
        return _logits(output.clip(1e-6, 1 - 1e-6))
    if old.scale_x_y == new.scale_x_y:
        return output
    fields = output.reshape(len(old.anchors), -1, *output.shape[1:]).copy()
    offsets = (sigmoid(fields[:, :2]) - 0.5) * (old.scale_x_y / new.scale_x_y) + 0.5
    fields[:, :2] = _logits(offsets.clip(_EDGE, 1 - _EDGE))
    return fields.reshape(output.shape)


def _logits(chances: Array) -> Array:
    result: Array = np.log(chances / (1 - chances))
    return result


class _OpenWriter(RawWriter):
    """Takes the weights and biases as inputs."""

    def weight(self, node: Conv) -> str:
        return self._fed(f"{node.name}/weight", node.weight)

    def bias(self, node: Conv) -> str:
        return self._fed(f"{node.name}/bias", node.bias)

    def _fed(self, name: str, values: Array) -> str:
        self.proto.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, values.shape))
        return name
