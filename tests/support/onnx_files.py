"""Small ONNX files as users bring them, written in ONNX's text syntax, and what onnxruntime makes of them."""

import re

import numpy as np
import onnx
import onnxruntime

from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.sources.onnx.read import read_model

PICTURE = "float[1, 3, 16, 24] x"


def onnx_file(text, opset=13, inputs=PICTURE, outputs="float[] y", **constants):
    """A name such as w8_3_1_1 or w8 stands for seeded weights of that shape, and v8 for positive ones."""
    header = f'<ir_version: {8 if opset < 19 else 10}, opset_import: ["": {opset}]> g ({inputs}) => ({outputs})'
    proto = onnx.parser.parse_model(f"{header} {{{text}}}")
    for name in sorted(set(re.findall(r"\b[wv]\d[\d_]*[a-z]?\b", text))):
        shape = list(map(int, re.findall(r"\d+", name)))
        values = np.random.default_rng(list(name.encode())).normal(size=shape) / np.prod(shape[1:]) ** 0.5
        constants[name] = values if name[0] == "w" else 0.5 + values**2
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in proto.graph.node:
        node.name = f"/{node.op_type}_{node.output[0]}"
    return proto


def imported(folder, proto, **options):
    onnx.save(proto, folder / "mine.onnx")
    return read_model(folder / "mine.onnx", shown={"onnx": "mine.onnx"}, **options).model


def pixels_of(spec, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (spec.height, spec.width, spec.channels), np.uint8)


def as_planes(pixels):
    return (pixels.transpose(2, 0, 1)[None] / 255).astype(np.float32)


def in_onnxruntime(proto, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: feed})


def assert_same_outputs(model, proto, feed=as_planes, atol=1e-4):
    """The file that would ship gives, for RGB in 0..1, what the user's file gives for the user's own feed."""
    pixels, written = pixels_of(model.spec), to_onnx(model)
    onnx.checker.check_model(written, full_check=True)
    for ours, theirs in zip(onnx_network(written)(pixels), in_onnxruntime(proto, feed(pixels)), strict=True):
        np.testing.assert_allclose(ours.ravel(), theirs[0].ravel(), atol=atol, rtol=atol)
