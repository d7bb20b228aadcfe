"""Small models with the nodes, heads and carried ONNX that only an ONNX source gives."""

import numpy as np
import onnx

from edgekiln.model.activations import LINEAR
from edgekiln.model.graph import INPUT, Model, Tail
from edgekiln.model.nodes import Conv, Opaque, Pads, Shape
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead

MAP = Shape(4, 6, 8)  # of `stem`


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def conv(name, source, inputs, outputs, activation=LINEAR, size=1, **options):
    weight = weights(outputs, inputs, size, size) / np.float32(size * inputs**0.5)
    options |= {"activation": activation, "pads": Pads(*[size // 2] * 4)}
    return Conv(name=name, inputs=(source,), weight=weight, bias=weights(outputs) / 4, **options)


STEM = conv("stem", INPUT, 3, MAP.channels, size=3, stride=(2, 2))


def model_of(nodes, heads, labels=(), tail=None, **settings):
    """`nodes` may read `stem`."""
    spec = Spec(2 * MAP.width, 2 * MAP.height, 3, tuple(labels), tuple(heads), **settings)
    return Model((STEM, *nodes), spec, "mine.onnx", tail)


def maps_model(*nodes):
    """A `tensors` model with no tail, whose outputs are the nodes that nothing reads."""
    draft = model_of(nodes, ())
    ends = [node.name for node in draft.nodes if not draft.readers[node.name]]
    return model_of(nodes, [TensorHead(name, f"/{name}", (1, *draft.shapes[name])) for name in ends])


def carried(text, opset=13, **constants):
    """ONNX from lines of its text syntax, which read `x`. Its outputs are the tensors whose names begin with y."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "acme": 1]> g (float[1, 4, 6, 8] x) => ()'
    proto = onnx.parser.parse_model(f"{header} {{{text}}}")
    if "acme." not in text:
        del proto.opset_import[1]
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in proto.graph.node:
        node.name = f"/user/{node.op_type}_{node.output[0]}"
    inferred = onnx.shape_inference.infer_shapes(proto, strict_mode=True, data_prop=True)
    proto.graph.output.extend(each for each in inferred.graph.value_info if each.name.startswith("y"))
    return proto


def tail_model(text, opset=13, **constants):
    proto = carried(text, opset, **constants)
    shapes = {each.name: each.type.tensor_type.shape.dim for each in proto.graph.output}
    heads = [TensorHead(name, name, tuple(axis.dim_value or -1 for axis in dims)) for name, dims in shapes.items()]
    return model_of((), heads, tail=Tail((STEM.name,), proto.SerializeToString()))


def opaque(text, opset=13, **constants):
    """A node that reads `stem`, and keeps its shape."""
    proto = carried(text, opset, **constants)
    del proto.graph.output[:]
    proto.graph.output.add(name="y", type=proto.graph.input[0].type)
    return Opaque(name="block", inputs=(STEM.name,), onnx=proto.SerializeToString(), result=MAP)


def attention():
    text = """
        heads = Reshape(x, by_head)
        across = Transpose<perm = [0, 1, 3, 2]>(heads)
        scores = MatMul(across, heads)
        scaled = Mul(scores, gain)
        shares = Softmax<axis = -1>(scaled)
        mixed = MatMul(heads, shares)
        y = Reshape(mixed, as_map)
    """
    return opaque(text, by_head=[1, 2, 2, 48], gain=0.7, as_map=[1, *MAP])


def pixels_for(model, seed=0):
    spec = model.spec
    return np.random.default_rng(seed).integers(0, 256, (spec.height, spec.width, spec.channels), np.uint8)
