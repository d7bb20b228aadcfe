"""Adds box decoding to an ONNX model, as the one tensor that DeepStream-Yolo reads.

That is float32 [batch, N, 6]: left, top, right and bottom in input pixels, the best class's score, and that class.
Suppression is left to the host. Only ops that TensorRT 8.2 parses are used, on tensors of rank 4 or less.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import opset_of
from edgekiln.formats.onnx.shapes import declared_shapes
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.decoders import Decoder
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.spec import Spec

OUTPUT = "output"
SCOPE = "boxes/"  # the names of the decoding nodes start with this
# In pixels. A runtime that is free to choose float16 still cannot overflow.
_LONGEST_SIDE = 60_000
_FIELDS = 2  # the axis of a head's values, once it is batch x anchors x fields x cells


def add_boxes(proto: onnx.ModelProto, spec: Spec) -> onnx.ModelProto:
    """A copy whose one output is the decoded boxes of all heads. The heads must be float32 outputs."""
    check_boxes(spec)
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    shapes = declared_shapes(graph.output)
    decoder = _Decoder(graph, spec, opset_of(proto))
    rows = [decoder.head(head, *shapes[head.tensors[0]][2:]) for head in spec.heads]
    graph.node.append(helper.make_node("Concat", rows, [OUTPUT], f"{SCOPE}{OUTPUT}", axis=1))
    count = sum(_boxes_a_cell(head) * math.prod(shapes[head.tensors[0]][2:]) for head in spec.heads)
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [1, count, 6]))
    return result


def check_boxes(spec: Spec) -> None:
    if spec.task != "detect":
        raise KilnError(f"`outputs: boxes` needs a detector, and this model's task is {spec.task}. Remove that key.")


def _boxes_a_cell(head: Decoder) -> int:
    return len(head.anchors) if isinstance(head, AnchorHead) else 1


class _Decoder:
    """Mirrors the `candidates` of each decoder in `runtime.tasks.detection`."""

    def __init__(self, graph: onnx.GraphProto, spec: Spec, opset: int) -> None:
        self.graph, self.spec, self.opset = graph, spec, opset

    def head(self, head: Decoder, rows: int, columns: int) -> str:
        decode: Any = {AnchorHead: self.anchor, DistanceHead: self.distance, YoloxHead: self.yolox}[type(head)]
        table = self.op("Concat", *decode(head, rows, columns), axis=_FIELDS)
        return self.reshape(self.op("Transpose", table, perm=[0, 1, 3, 2]), _boxes_a_cell(head) * rows * columns, 6)

    def anchor(self, head: AnchorHead, rows: int, columns: int) -> tuple[str, ...]:
        source = self.op("Sigmoid", head.output) if head.logistic else head.output
        fields = self.reshape(source, len(head.anchors), head.box_fields + 1 + len(self.spec.labels), rows * columns)
        step = head.box_fields // 4  # a Gaussian head has an uncertainty after each coordinate
        centre = self.centre(head, self.take(fields, 0, 2 * step, step), rows, columns)
        reach = self.half_size(head, self.take(fields, 2 * step, 4 * step, step))
        return self.op("Sub", centre, reach), self.op("Add", centre, reach), *self.score_and_class(head, fields)

    def distance(self, head: DistanceHead, rows: int, columns: int) -> tuple[str, ...]:
        cells, (stride, grid) = rows * columns, self.grid(rows, columns)
        sides = head.box
        if head.bins > 1:
            shares = self.op("Softmax", self.reshape(sides, 4, head.bins, cells), axis=_FIELDS)
            bins = self.constant(head.bins * np.arange(head.bins).reshape(1, 1, -1, 1))
            sides = self.reduce("ReduceMean", self.op("Mul", shares, bins))
        reach = self.op("Mul", self.reshape(sides, 1, 4, cells), self.constant(np.concatenate([-stride, stride], 2)))
        corners = self.op("Add", reach, self.constant(np.tile((grid + 0.5) * stride, (2, 1))))
        return corners, *self.best_class(head.classes, cells)

    def yolox(self, head: YoloxHead, rows: int, columns: int) -> tuple[str, ...]:
        cells, (stride, grid) = rows * columns, self.grid(rows, columns)
        box = self.reshape(head.box, 1, 4, cells)
        centre = self.op("Mul", self.op("Add", self.take(box, 0, 2), self.constant(grid)), self.constant(stride))
        limited = self.op("Min", self.take(box, 2, 4), self.constant(np.log(_LONGEST_SIDE / stride)))
        reach = self.op("Mul", self.op("Exp", limited), self.constant(stride / 2))
        best, class_id = self.best_class(head.classes, cells)
        score = self.op("Mul", self.op("Sigmoid", self.reshape(head.objectness, 1, 1, cells)), best)
        return self.op("Sub", centre, reach), self.op("Add", centre, reach), score, class_id

    def best_class(self, logits: str, cells: int) -> tuple[str, str]:
        classes = self.reshape(logits, 1, len(self.spec.labels), cells)
        return self.op("Sigmoid", self.reduce("ReduceMax", classes)), self.class_id(classes)

    def class_id(self, classes: str) -> str:
        return self.op("Cast", self.op("ArgMax", classes, axis=_FIELDS), to=TensorProto.FLOAT)

    def grid(self, rows: int, columns: int) -> tuple[Array, Array]:
        """Return a cell's size in pixels, and each cell's column and row."""
        stride = np.reshape([self.spec.width / columns, self.spec.height / rows], (1, 1, 2, 1))
        return stride, np.indices((rows, columns))[::-1].reshape(1, 1, 2, -1)

    def reduce(self, kind: str, source: str) -> str:
        if self.opset >= 18:
            return self.op(kind, source, self.constant([_FIELDS], np.int64))
        return self.op(kind, source, axes=[_FIELDS])

    def centre(self, head: AnchorHead, raw: str, rows: int, columns: int) -> str:
        stride, grid = self.grid(rows, columns)
        offset = self.op("Mul", self.squash(head, raw), self.constant(stride * head.scale_x_y))
        return self.op("Add", offset, self.constant((grid - (head.scale_x_y - 1) / 2) * stride))

    def half_size(self, head: AnchorHead, raw: str) -> str:
        anchors = np.reshape(head.anchors, (1, -1, 2, 1))
        if head.new_coords:
            return self.op("Mul", self.op("Mul", raw, raw), self.constant(2 * anchors))
        limited = self.op("Min", raw, self.constant(np.log(_LONGEST_SIDE / np.maximum(anchors, 1))))
        return self.op("Mul", self.op("Exp", limited), self.constant(anchors / 2))

    def score_and_class(self, head: AnchorHead, fields: str) -> tuple[str, str]:
        first = head.box_fields + 1
        confidence = self.squash(head, self.take(fields, first - 1, first))
        if head.kind == "gaussian":
            doubt = self.reduce("ReduceMean", self.op("Sigmoid", self.take(fields, 1, 8, 2)))
            confidence = self.op("Mul", confidence, self.op("Sub", self.constant(np.ones((1, 1, 1, 1))), doubt))
        classes = self.take(fields, first, first + len(self.spec.labels))
        best = self.reduce("ReduceMax", self.op("Softmax", classes, axis=_FIELDS) if head.softmax else classes)
        if head.kind != "region":
            best = self.squash(head, best)
        class_id = self.class_id(classes)
        return self.op("Mul", confidence, best), class_id

    def squash(self, head: AnchorHead, source: str) -> str:
        return source if head.new_coords else self.op("Sigmoid", source)

    def take(self, fields: str, start: int, stop: int, step: int = 1) -> str:
        return self.op("Slice", fields, *(self.constant([value], np.int64) for value in (start, stop, _FIELDS, step)))

    def reshape(self, source: str, *shape: int) -> str:
        return self.op("Reshape", source, self.constant([0, *shape], np.int64))  # 0 keeps the batch axis

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{SCOPE}{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"{SCOPE}constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name
