"""Adds box decoding to an ONNX model, as the one tensor that DeepStream-Yolo reads.

That is float32 [batch, N, 6]: left, top, right and bottom in input pixels, the best class's score, and that class.
Suppression is left to the host. Only ops that TensorRT 8.2 parses are used, on tensors of rank 4 or less.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgekiln.formats.onnx.shapes import declared_shapes
from edgekiln.runtime.tasks.detection.anchor import AnchorHead, anchor_heads
from edgekiln.runtime.tasks.spec import Spec

OUTPUT = "output"
SCOPE = "boxes/"  # the names of the decoding nodes start with this
# In pixels. A runtime that is free to choose float16 still cannot overflow.
_LONGEST_SIDE = 60_000
_FIELDS = 2  # the axis of a head's values, once it is batch x anchors x fields x cells


def add_boxes(proto: onnx.ModelProto, spec: Spec) -> onnx.ModelProto:
    """A copy whose one output is the decoded boxes of all heads. The heads must be float32 outputs."""
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    shapes = declared_shapes(graph.output)
    decoder = _Decoder(graph, spec)
    rows = [decoder.head(head, *shapes[head.output][2:]) for head in anchor_heads(spec)]
    graph.node.append(helper.make_node("Concat", rows, [OUTPUT], f"{SCOPE}{OUTPUT}", axis=1))
    count = sum(len(head.anchors) * shapes[head.output][2] * shapes[head.output][3] for head in anchor_heads(spec))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [1, count, 6]))
    return result


class _Decoder:
    """Mirrors `runtime.decode`."""

    def __init__(self, graph: onnx.GraphProto, spec: Spec) -> None:
        self.graph, self.spec = graph, spec

    def head(self, head: AnchorHead, rows: int, columns: int) -> str:
        anchors, cells = len(head.anchors), rows * columns
        fields = self.reshape(head.output, anchors, head.box_fields + 1 + len(self.spec.labels), cells)
        step = head.box_fields // 4  # a Gaussian head has an uncertainty after each coordinate
        centre = self.centre(head, self.take(fields, 0, 2 * step, step), rows, columns)
        reach = self.half_size(head, self.take(fields, 2 * step, 4 * step, step))
        corners = self.op("Sub", centre, reach), self.op("Add", centre, reach)
        table = self.op("Concat", *corners, *self.score_and_class(head, fields), axis=_FIELDS)
        return self.reshape(self.op("Transpose", table, perm=[0, 1, 3, 2]), anchors * cells, 6)

    def centre(self, head: AnchorHead, raw: str, rows: int, columns: int) -> str:
        stride = np.reshape([self.spec.width / columns, self.spec.height / rows], (1, 1, 2, 1))
        grid = np.indices((rows, columns))[::-1].reshape(1, 1, 2, -1)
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
            doubt = self.op("ReduceMean", self.op("Sigmoid", self.take(fields, 1, 8, 2)), axes=[_FIELDS])
            confidence = self.op("Mul", confidence, self.op("Sub", self.constant(np.ones((1, 1, 1, 1))), doubt))
        classes = self.take(fields, first, first + len(self.spec.labels))
        best = self.op(
            "ReduceMax", self.op("Softmax", classes, axis=_FIELDS) if head.softmax else classes, axes=[_FIELDS]
        )
        if head.kind != "region":
            best = self.squash(head, best)
        class_id = self.op("Cast", self.op("ArgMax", classes, axis=_FIELDS), to=TensorProto.FLOAT)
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
