"""Each operator that the importer lifts, and some that it carries, against onnxruntime on the user's file."""

import numpy as np
import pytest

from edgekiln.model.reference import run_model, trace_model
from edgekiln.quantize.gradients import backward
from tests.support.onnx_files import as_planes, assert_same_outputs, imported, in_onnxruntime, onnx_file, pixels_of

CONSTANTS = {
    "twice": [1.0, 1, 2, 2],
    "odd_size": [1, 8, 21, 29],
    "zero": 0.0,
    "one": 1.0,
    "three": 3.0,
    "six": 6.0,
    "halves": [4, 4],
    "groups": [1, 2, 4, 16, 24],
    "as_map": [1, 8, 16, 24],
    "tokens": [1, 8, 384],
    "margins": [0, 0, 1, 2, 0, 0, 0, 1],
    "spatial": [2, 3],
}
# The lines between two convolutions, from `a` to `b`; their opset; and the nodes that they become, or that `a` gains.
CASES = {
    "silu": ("s = Sigmoid(a) b = Mul(s, a)", 13, "swish"),
    "mish": ("s = Softplus(a) t = Tanh(s) b = Mul(a, t)", 13, "mish"),
    "mish as one node": ("b = Mish(a)", 18, "mish"),
    "hard-swish": ("b = HardSwish(a)", 14, "hard_swish"),
    "hard-swish spelled out": (
        "s = Add(a, three) c = Clip(s, zero, six) m = Mul(a, c) b = Div(m, six)",
        11,
        "hard_swish",
    ),
    "relu6 of opset 9": ("b = Clip<min = 0.0, max = 6.0>(a)", 9, "relu6"),
    "leaky": ("b = LeakyRelu<alpha = 0.2>(a)", 13, "leaky"),
    "batch-norm": ("n = BatchNormalization(a, w8a, w8b, w8c, v8) b = Relu(n)", 15, "relu"),
    "upsample of opset 9": ('b = Upsample<mode = "nearest">(a, twice)', 9, "Upsample"),
    "bilinear of opset 9": ('b = Upsample<mode = "linear">(a, twice)', 9, "Resize"),
    "resize of opset 10": ('b = Resize<mode = "linear">(a, twice)', 10, "Resize"),
    "bilinear": ('b = Resize<mode = "linear">(a, , , odd_size)', 19, "Resize"),
    "aligned corners": (
        'b = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(a, , twice)',
        13,
        "Resize",
    ),
    "average pool": ("b = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(a)", 13, "AvgPool"),
    "average pool that counts pads": (
        "b = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(a)",
        19,
        "AvgPool",
    ),
    "ceil_mode": ("b = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(a)", 12, "MaxPool"),
    "auto_pad": ('r = Relu(a) b = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(r, w8_8_3_3)', 11, "relu Conv"),
    "pad": ("r = Relu(a) p = Pad(r, margins) b = Conv(p, w8_8_3_3)", 13, "relu Conv"),
    "transposed": (
        "b = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1], group = 2>(a, w8_4_3_3, w8)",
        13,
        "ConvTranspose",
    ),
    "squeeze and excite": (
        "m = ReduceMean(a, spatial) c = Conv(m, w8_8_1_1) s = Sigmoid(c) b = Mul(s, a)",
        18,
        "GlobalAvgPool Conv Mul",
    ),
    "split": (
        "p, q = Split<axis = 1>(a, halves) r = Add(p, q) b = Concat<axis = 1>(r, p)",
        13,
        "Slice Slice Add Concat",
    ),
    "channel shuffle": (
        "g = Reshape(a, groups) t = Transpose<perm = [0, 2, 1, 3, 4]>(g) b = Reshape(t, as_map)",
        13,
        "",
    ),
    "attention": (
        "t = Reshape(a, tokens) u = Transpose<perm = [0, 2, 1]>(t) m = MatMul(t, u) s = Softmax<axis = -1>(m) "
        "n = MatMul(s, t) b = Reshape(n, as_map)",
        13,
        "Opaque",
    ),
    "gelu": ("b = Gelu(a)", 20, "Opaque"),
    "gelu by tanh": ('b = Gelu<approximate = "tanh">(a)', 20, "Opaque"),
    "layer norm": ("b = LayerNormalization(a, v24, w24)", 17, "Opaque"),
    "instance norm": ("b = InstanceNormalization(a, v8, w8)", 22, "Opaque"),
    "prelu": ("b = PRelu(a, w8_1_1)", 16, "Opaque"),
    "softplus": ("s = Mul(a, a) t = Mul(s, six) u = Mul(t, six) b = Softplus(u)", 13, "Mul Conv Opaque"),
    "cubic": ('b = Resize<mode = "cubic">(a, , twice)', 13, "Opaque"),
}


def between_convolutions(case):
    text, opset, _ = CASES[case]
    used = {name: value for name, value in CONSTANTS.items() if name in text}
    return onnx_file(f"a = Conv(x, w8_3_1_1, w8z) {text} y = Conv(b, w2_8_1_1)", opset, **used)


@pytest.mark.parametrize("case", CASES)
def test_it_becomes_the_plainest_nodes_and_gives_the_same_values(case, tmp_path):
    proto = between_convolutions(case)
    model = imported(tmp_path, proto)
    first, *middle, _ = model.nodes
    kinds = [first.activation.kind] * (first.activation.kind != "linear") + [type(node).__name__ for node in middle]
    assert " ".join(kinds) == CASES[case][2]
    assert_same_outputs(model, proto)
    planes = as_planes(pixels_of(model.spec))
    np.testing.assert_allclose(run_model(model, planes[0])[0], in_onnxruntime(proto, planes)[0][0], atol=1e-4)


@pytest.mark.parametrize(
    "case", [name for name, case in CASES.items() if case[2] in ("Resize", "AvgPool", "ConvTranspose")]
)
def test_the_backward_pass_of_a_linear_node_is_its_transpose(case, tmp_path):
    model = imported(tmp_path, between_convolutions(case))
    random, (first, *_, last) = np.random.default_rng(0), model.nodes
    pictures = (as_planes(pixels_of(model.spec, seed))[0] for seed in (0, 1))
    one, other = ({"input": picture, **dict(trace_model(model, picture))} for picture in pictures)
    seed = random.normal(size=model.shapes[last.name]).astype(np.float32)
    gradients = {name: before for name, before, _ in backward(model, one, {last.name: seed})}
    change = {name: one[name] - other[name] for name in (first.name, last.name)}
    assert np.vdot(gradients[first.name], change[first.name]) == pytest.approx(
        np.vdot(seed, change[last.name]), abs=1e-3
    )


def test_focus_and_the_convolution_after_it_become_one(tmp_path):
    corners = {f"c{row}{column}": [row, column] for column in (0, 1) for row in (0, 1)}
    slices = " ".join(f"s{name} = Slice(x, {name}, ends, axes, steps)" for name in corners)
    text = f"{slices} f = Concat<axis = 1>(sc00, sc10, sc01, sc11) y = Conv<pads = [1, 1, 1, 1]>(f, w4_12_3_3)"
    proto = onnx_file(text, ends=[99, 99], axes=[2, 3], steps=[2, 2], **corners)
    model = imported(tmp_path, proto)
    assert [(node.weight.shape, node.stride) for node in model.nodes] == [((4, 3, 6, 6), (2, 2))]
    assert_same_outputs(model, proto)


def test_a_fully_connected_layer_reads_a_flattened_map(tmp_path):
    proto = onnx_file(
        "a = Conv<strides = [4, 4]>(x, w2_3_4_4) r = Relu(a) f = Flatten(r) y = Gemm<transB = 1>(f, w5_48, w5)"
    )
    model = imported(tmp_path, proto)
    assert [node.weight.shape for node in model.nodes] == [(2, 3, 4, 4), (5, 2, 4, 6)]
    assert_same_outputs(model, proto)
