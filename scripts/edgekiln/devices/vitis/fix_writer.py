"""Writes quantize_eval_model.pb as vai_q_tensorflow does: the float graph, with a FixNeuron at each int8 tensor."""

from pathlib import Path
from typing import Any

from edgekiln.devices.vitis.stages import Stage
from edgekiln.formats.graphdef.protos import FLOAT, shape_attribute, to_bytes
from edgekiln.formats.graphdef.writer import GraphWriter
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, Activation
from edgekiln.model.fixed import HARD_SIGMOID_GAIN, FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Conv, InsertZeros, Node, Window
from edgekiln.runtime.arrays import Array
from edgekiln.store.atomic import staged_file

ACTIVATION_SUFFIX = "/aquant"


def write_fixed(fixed: FixedModel, path: Path, stage: Stage | None = None) -> None:
    """Write the whole model, or one stage of it. It must have passed the fit check."""
    writer = _FixWriter(fixed)
    with staged_file(path) as staged:
        staged.write_bytes(to_bytes(writer.build_stage(stage) if stage else writer.build(free_batch=True)))


def stage_input(index: int, stage: Stage) -> str:
    """Return the name of one of a stage's placeholders. None is a part of another, since a board matches by parts."""
    return INPUT if stage.inputs == [INPUT] else f"stage_input_{index:02}"


def output_names(fixed: FixedModel) -> list[str]:
    """The file's last node for each head, in the heads' order. The compiler names its outputs after these."""
    return [name + ACTIVATION_SUFFIX for name in fixed.model.outputs]


class _FixWriter(GraphWriter):
    def __init__(self, fixed: FixedModel) -> None:
        super().__init__(fixed.model)
        self.fixes = fixed.fixes

    def build_stage(self, stage: Stage) -> Any:
        tensors = {}
        for index, name in enumerate(stage.inputs):
            channels, height, width = self.shapes[name]
            shape = shape_attribute((1, height, width, channels))
            placeholder = self.add_node(stage_input(index, stage), "Placeholder", dtype=FLOAT, shape=shape)
            tensors[name] = self._fix(placeholder, self.fixes[name].output)
        for node in stage.nodes:
            self.scope = node.name
            tensors[node.name] = self.node(node, [tensors[name] for name in node.inputs])
        return self.graph

    def node(self, node: Node, inputs: list[str]) -> str:
        return inputs[0] if isinstance(node, InsertZeros) else super().node(node, inputs)

    def conv(self, node: Conv, source: str) -> str:
        """One that reads inserted zeros is written as the transposed convolution that it is, for one picture."""
        zeros = self.model.by_name.get(node.inputs[0])
        if not isinstance(zeros, InsertZeros):
            return super().conv(node, source)
        channels, height, width = self.shapes[node.name]
        padding = "SAME" if (height, width) == self.shapes[zeros.name][1:] else "VALID"
        size = self.constant("size", [1, height, width, channels])
        kernel = self.parameter("weight", node.weight[:, :, ::-1, ::-1].transpose(2, 3, 0, 1))
        total = self.slide("Conv2DBackpropInput", zeros.stride, padding, size, kernel, source, dilations=[1] * 4)
        return self.op("BiasAdd", total, self.parameter("bias", node.bias), data_format="NHWC")

    def result(self, name: str) -> str:
        return self._fix(name, self.fixes[name].output)

    def parameter(self, role: str, values: Array) -> str:
        return self._fix(super().parameter(role, values), getattr(self.fixes[self.scope], role), constant=True)

    def pad(self, node: Window, source: str) -> str:
        own = self.fixes[node.name].padded
        return self._fix(super().pad(node, source), self.fixes[node.inputs[0]].output if own is None else own)

    def activate(self, activation: Activation, source: str) -> str:
        if activation in (HARD_SWISH, HARD_SIGMOID):
            source = self._fix(source, self.fixes[self.scope].before_activation)
        return super().activate(activation, source)

    def hard_sigmoid(self, source: str) -> str:
        inputs = super().hard_sigmoid(source), self.constant("gain", [HARD_SIGMOID_GAIN])
        gate = self.add_node(f"{self.scope}/vitis_hard_sigmoid_mul", "Mul", *inputs, T=FLOAT)
        is_last = self.model.by_name[self.scope].activation == HARD_SIGMOID
        return gate if is_last else self._fix(gate, self.fixes[self.scope].gate)

    def _fix(self, source: str, position: int | None, *, constant: bool = False) -> str:
        assert position is not None, f"{source} has no fix position"
        return self.add_node(
            source + ("/wquant" if constant else ACTIVATION_SUFFIX),
            "FixNeuron",
            source,
            T=FLOAT,
            bit_width=8,
            method=int(source != INPUT),
            mode=int(not constant),
            phase=1,
            quantize_pos=int(position),
        )
