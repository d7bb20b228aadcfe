"""The student: a model whose weights can change, with its distance from the teacher and the gradient of that."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from edgekiln.formats.onnx.quick import float_network
from edgekiln.formats.onnx.session import open_session
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv
from edgekiln.quantize.gradients import backward, weight_gradient
from edgekiln.quantize.raw import RawWriter
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.tasks.objective import objective_for


class Student:
    def __init__(self, model: Model, teacher: Model, ceilings: Mapping[str, float]) -> None:
        """`ceilings` names tensors, each with a value above which it is penalized."""
        self.model = model.with_nodes(
            replace(node, weight=node.weight.copy(), bias=node.bias.copy()) if isinstance(node, Conv) else node
            for node in model.nodes
        )
        self.parameters: dict[str, Array] = {  # the model's own arrays
            f"{conv.name}/{role}": getattr(conv, role) for conv in self.model.convs for role in ("weight", "bias")
        }
        self._teacher, self._teacher_spec = float_network(teacher), teacher.spec
        self._objective = objective_for(model.spec)
        self._ceilings = ceilings
        writer = _OpenWriter(self.model)
        proto = writer.build_raw()
        activated = [name for name, tensor in writer.raw.items() if name != tensor]
        proto.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in activated)
        self._raw, self._names = writer.raw, [output.name for output in proto.graph.output]
        self._session = open_session(proto)

    def distance(self, pixels: Array) -> float:
        return self._compare(pixels, self._run(pixels))[0]

    def gradients(self, pixels: Array, range_penalty: float) -> tuple[float, dict[str, Array]]:
        """Return the distance, and half the gradient of it plus the penalty on each channel's mean squared excess."""
        values = self._run(pixels)
        distance, seeds = self._compare(pixels, values)
        for name, ceiling in self._ceilings.items():
            if name not in seeds and values[name].max() > ceiling:
                seeds[name] = np.maximum(values[name] - ceiling, 0) * (range_penalty / values[name][0].size)
        raw = {INPUT: values[INPUT]} | {name: values[tensor] for name, tensor in self._raw.items()}
        gradients = {}
        for name, gradient, _ in backward(self.model, raw, seeds):
            if isinstance(conv := self.model.by_name[name], Conv):
                gradients[f"{name}/weight"] = weight_gradient(conv, gradient, values[conv.inputs[0]])
                gradients[f"{name}/bias"] = gradient.sum(axis=(1, 2))
        return distance, gradients

    def _run(self, pixels: Array) -> dict[str, Array]:
        image = to_float(pixels)
        outputs = self._session.run(self._names, {INPUT: image, **self.parameters})
        return {INPUT: image[0]} | {name: output[0] for name, output in zip(self._names, outputs, strict=True)}

    def _compare(self, pixels: Array, values: Mapping[str, Array]) -> tuple[float, dict[str, Array]]:
        """Return the distillation loss, and half its gradient at each output."""
        outputs = [values[name] for name in self.model.outputs]
        distance, gradients = self._objective.distillation_loss(outputs, self._teacher(pixels), self._teacher_spec)
        return distance, dict(zip(self.model.outputs, gradients, strict=True))


class _OpenWriter(RawWriter):
    """Takes the weights and biases as inputs."""

    def weight(self, node: Conv) -> str:
        return self._fed(f"{node.name}/weight", node.weight)

    def bias(self, node: Conv) -> str:
        return self._fed(f"{node.name}/bias", node.bias)

    def _fed(self, name: str, values: Array) -> str:
        self.proto.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, values.shape))
        return name
