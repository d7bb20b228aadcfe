"""Frees the batch axis of an ONNX model."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import is_carried
from edgekiln.formats.onnx.session import open_session
from edgekiln.formats.onnx.shapes import declared_shapes

_TOLERANCE = 0.05  # of an output's mean size. Another batch sums in another order, and rounding can then differ


def free_batch(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy that takes any number of pictures.

    No node that we write depends on that number. Carried ONNX can, so it is rewritten and then tried on two pictures.
    """
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    has_carried = any(map(is_carried, graph.node))
    if has_carried:
        inferred = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
        shapes = declared_shapes([*inferred.value_info, *inferred.output])
        count, constants = len(graph.node), {tensor.name: tensor for tensor in proto.graph.initializer}
        graph.node.extend([each for node in graph.node for each in _freed(node, graph, shapes, constants)])
        del graph.node[:count]
        read = {name for node in graph.node for name in node.input}
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in read:
                del graph.initializer[index]
    del graph.value_info[:]
    for tensor in (*graph.input, *graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    if has_carried:
        _try_two_pictures(result)
    return result


def _freed(
    node: onnx.NodeProto,
    graph: onnx.GraphProto,
    shapes: Mapping[str, Sequence[int]],
    constants: Mapping[str, onnx.TensorProto],
) -> Iterator[onnx.NodeProto]:
    def constant(values: Sequence[int]) -> str:
        name = f"{node.output[0]}/batch_{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
        return name

    def led_by_batch(like: str, rest: Sequence[int], name: str) -> Iterator[onnx.NodeProto]:
        yield helper.make_node("Shape", [like], [f"{name}/all"], f"{name}/all")
        yield helper.make_node(
            "Slice", [f"{name}/all", constant([0]), constant([1])], [f"{name}/first"], f"{name}/first"
        )
        yield helper.make_node("Concat", [f"{name}/first", constant(rest)], [name], name, axis=0)

    shape = shapes.get(node.output[0], ())
    moving = [name for name in node.input if name not in constants]
    if is_carried(node) and shape and all(size > 0 for size in shape):
        if node.op_type == "Reshape":
            node.input[1] = constant([-1, *shape[1:]])
        elif node.op_type == "Resize" and constants.keys() & node.input[3:]:
            node.input[3] = f"{node.output[0]}/sizes"
            yield from led_by_batch(node.input[0], shape[1:], node.input[3])
        elif node.op_type == "Concat" and shape[0] == 1 and moving:  # such as a class token
            for index, name in enumerate(node.input):
                if name in constants:
                    node.input[index] = repeated = f"{node.output[0]}/repeated_{index}"
                    yield from led_by_batch(moving[0], [1] * (len(shape) - 1), f"{repeated}/shape")
                    yield helper.make_node("Expand", [name, f"{repeated}/shape"], [repeated], repeated)
    yield node


def _try_two_pictures(proto: onnx.ModelProto) -> None:
    (source,) = proto.graph.input
    pictures = np.random.default_rng(0).random((2, *declared_shapes([source])[source.name][1:]), np.float32)
    pictures[1] /= 2
    session = open_session(proto, quiet=True)
    singly = [session.run(None, {source.name: picture[None]}) for picture in pictures]
    advice = "Remove `batch` from the target, and run one picture at a time."
    try:
        together = session.run(None, {source.name: pictures})
    except Exception as error:  # onnxruntime's errors share no narrower base
        node = str(error).partition("Name:'")[2].partition("'")[0] or "one of its nodes"
        raise KilnError(f"The model cannot take a batch: {node} works on one picture only. {advice}") from None
    for output, both, *parts in zip(proto.graph.output, together, *singly, strict=True):
        fits = all(both.shape == (2, *part.shape[1:]) for part in parts)
        if not (fits and np.abs(both - np.concatenate(parts)).mean() <= _TOLERANCE * np.abs(both).mean()):
            raise KilnError(f"The model cannot take a batch: its output {output.name} would mix the pictures. {advice}")
