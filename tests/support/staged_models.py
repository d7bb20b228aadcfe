"""A small model with attention, which a DPU runs in two stages."""

import functools

import numpy as np
import onnx

from edgekiln.devices.vitis.graph_files import write_graphs
from edgekiln.model.activations import RELU
from edgekiln.model.nodes import Add, Opaque
from tests.support import dpu_kits
from tests.support.foreign_models import MAP, conv, maps_model

_ATTENTION = """
    heads = Reshape(x, by_head)
    query, key, value = Split<axis = 2>(heads, parts)
    across = Transpose<perm = [0, 1, 3, 2]>(query)
    scores = MatMul(across, key)
    scaled = Mul(scores, gain)
    shares = Softmax<axis = -1>(scaled)
    turned = Transpose<perm = [0, 1, 3, 2]>(shares)
    mixed = MatMul(value, turned)
    y = Reshape(mixed, as_map)
"""


def attention_model():
    """As in YOLO11, one convolution gives each head's query, key and value, and a shortcut goes round the block."""
    source = (
        f'<ir_version: 9, opset_import: ["": 13]> g (float[1, 16, 6, 8] x) => (float[1, 4, 6, 8] y) {{{_ATTENTION}}}'
    )
    proto = onnx.parser.parse_model(source)
    constants = {"by_head": [1, 2, 8, 48], "parts": [3, 3, 2], "as_map": [1, *MAP], "gain": np.float32(0.7)}
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    block = Opaque(name="block", inputs=("qkv",), onnx=proto.SerializeToString(), result=MAP)
    joined = Add(name="joined", inputs=("projected", "stem"))
    after = conv("projected", "block", 4, 4), joined, conv("wide", "joined", 4, 8, RELU), conv("out", "wide", 8, 3)
    return maps_model(conv("qkv", "stem", 4, 16), block, *after)


@functools.cache
def _fixed():
    return dpu_kits.quantized(dpu_kits.for_dpu(attention_model()), dpu_kits.demo_pictures(8))


def staged_kit(folder):
    (folder / "graphs").mkdir(parents=True)
    graph = folder / "graphs" / "quantize_eval_model.pb"
    write_graphs(_fixed(), graph)
    return dpu_kits.make_kit(folder / "kit", graph, _fixed().model.spec, dpu_kits.demo_pictures(9)[-1])
