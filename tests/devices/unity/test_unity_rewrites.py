"""What only an ONNX source gives, in both of Unity's dialects, against the plain file in onnxruntime."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper

from edgekiln.devices.contents import check_support
from edgekiln.devices.lint.graph import Graph
from edgekiln.devices.unity.export import to_unity_onnx
from edgekiln.devices.unity.lint import BARRACUDA, SENTIS, check_unity
from edgekiln.devices.unity.lowering import layers
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.nodes import AvgPool, ConvTranspose, MaxPool, Pads, Resize
from tests.support.foreign_models import attention, conv, maps_model, opaque, pixels_for, tail_model, weights

ON_STEM = {"name": "out", "inputs": ("stem",)}


def reshaping_in_nhwc(proto):
    """The file as Barracuda 1.0 reads it: each Reshape works on NHWC data, with its sizes in that order."""
    result = onnx.ModelProto.FromString(proto.SerializeToString())
    constants = {each.name: each for each in result.graph.initializer}
    del result.graph.node[:]
    for node in proto.graph.node:
        if node.op_type != "Reshape":
            result.graph.node.append(node)
            continue
        (source, sizes), (name,) = node.input, node.output
        constants[sizes].raw_data = np.frombuffer(constants[sizes].raw_data, np.int64)[[0, 2, 3, 1]].tobytes()
        result.graph.node.append(helper.make_node("Transpose", [source], [f"{name}/in"], perm=[0, 2, 3, 1]))
        result.graph.node.append(helper.make_node("Reshape", [f"{name}/in", sizes], [f"{name}/out"]))
        result.graph.node.append(helper.make_node("Transpose", [f"{name}/out"], [name], perm=[0, 3, 1, 2]))
    return result


def assert_exports(model, device):
    """Return the names of the rewrites."""
    proto, rewrites = to_unity_onnx(model, device)
    onnx.checker.check_model(proto, full_check=True)
    expected = onnx_network(to_onnx(model))(pixels_for(model))
    if device == BARRACUDA:
        assert list(check_unity(Graph(proto), device)) == []
        assert {len(op.output().shape) for op in Graph(proto).ops} == {4}
    for each in (proto, reshaping_in_nhwc(proto)) if device == BARRACUDA else (proto,):
        for found, wanted in zip(onnx_network(each)(pixels_for(model)), expected, strict=True):
            np.testing.assert_allclose(found.ravel(), wanted.ravel(), rtol=1e-4, atol=2e-5)
    return [rewrite.name for rewrite in rewrites]


def transposed(kernel, stride, pads=(0, 0, 0, 0), groups=1, outputs=2):
    weight, bias = weights(4, outputs, *kernel), weights(outputs * groups)
    return ConvTranspose(**ON_STEM, weight=weight, bias=bias, stride=stride, pads=Pads(*pads), groups=groups)


SUB_PIXEL, TAPS, MEAN = "sub_pixel_convolution", "resample_by_taps", "mean_by_convolution"


@pytest.mark.parametrize(
    ("node", "for_barracuda", "for_sentis"),
    [
        (conv("out", "stem", 4, 5, HARD_SWISH), ["hard_sigmoid_by_clip"], []),
        (conv("out", "stem", 4, 5, HARD_SWISH, 3, stride=(2, 1)), ["hard_sigmoid_by_clip", "equal_strides"], []),
        (MaxPool(**ON_STEM, size=2, stride=(2, 4)), ["equal_strides"], []),
        (AvgPool(**ON_STEM, size=3, pads=Pads(1, 1, 1, 1)), [], []),
        (AvgPool(**ON_STEM, size=3, stride=(2, 2), pads=Pads(1, 0, 1, 2), counts_pads=True), [MEAN], [MEAN]),
        (Resize(**ON_STEM, height=12, width=16), [TAPS], []),
        (Resize(**ON_STEM, height=13, width=5, alignment="align_corners"), [TAPS], []),
        (Resize(**ON_STEM, height=6, width=20, alignment="asymmetric"), [TAPS], []),
        (transposed((2, 2), (2, 2)), [SUB_PIXEL], []),
        (transposed((4, 4), (2, 2), (1, 1, 1, 1)), [SUB_PIXEL], []),
        (transposed((3, 3), (2, 2), (1, 1, 0, 0)), [SUB_PIXEL], []),
        (transposed((3, 3), (1, 1), (1, 1, 1, 1)), [SUB_PIXEL], []),
        (transposed((1, 5), (2, 3), (0, 2, -1, -2)), [SUB_PIXEL], []),
        (transposed((3, 3), (2, 2), groups=2), ["split_groups", SUB_PIXEL], [SUB_PIXEL]),
        (transposed((4, 4), (2, 2), (1, 1, 1, 1), 4, 1), ["repeat_channels", SUB_PIXEL], [SUB_PIXEL]),
        (attention(), ["rank_4_operators"], []),
    ],
)
def test_nodes(node, for_barracuda, for_sentis):
    assert assert_exports(maps_model(node), BARRACUDA) == for_barracuda
    assert assert_exports(maps_model(node), SENTIS) == for_sentis


def test_the_cost_of_a_rewrite_is_recorded():
    model = maps_model(conv("out", "stem", 4, 5, stride=(2, 1)))
    (rewrite,) = to_unity_onnx(model, BARRACUDA)[1]
    assert (rewrite.nodes, rewrite.added_operations) == (("out",), 2 * 4 * 5 * 3 * 8)


FLAT = {"flat": [1, 4, 48]}
TAILS = {
    "spatial softmax": (
        "f = Reshape(x, flat) s = Softmax<axis = 2>(f) y = Reshape(s, back)",
        FLAT | {"back": [1, 4, 6, 8]},
    ),
    "softmax on each axis": ("y1 = Softmax<axis = 1>(x) y2 = LogSoftmax<axis = 2>(x) y3 = Softmax(x)", {}),
    "soft-argmax": (
        """c = ReduceSum<keepdims = 0>(x, two) r = ReduceMean<axes = [3], keepdims = 0>(x) s = Softmax(c) t = Softmax(r)
        m = Mul(s, across) u = ReduceSum(m, two) v = MatMul(t, down) y = Concat<axis = 2>(u, v)""",
        {"two": [2], "across": np.arange(8.0), "down": np.arange(6.0)[:, None]},
    ),
    "peaks as coordinates": (
        """f = Reshape(x, flat) i = ArgMax<axis = 2>(f) r = Div(i, width) c = Mod(i, width) j = Concat<axis = 2>(c, r)
        y1 = Cast<to = 1>(j) y2 = ReduceMax<axes = [2], keepdims = 0>(f)""",
        FLAT | {"width": 8},
    ),
    "ties": (
        """r = Relu(x) a = ArgMin<axis = 1>(r) b = ArgMin<axis = 3, select_last_index = 1, keepdims = 0>(r)
        y1 = Cast<to = 1>(a) y2 = Cast<to = 1>(b)""",
        {},
    ),
    "local maxima": (
        "p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x) e = Equal(p, x) y = Where(e, x, none)",
        {"none": -9.0},
    ),
    "transposes": (
        """y1 = Transpose<perm = [0, 2, 3, 1]>(x) r = Reshape(x, five) y2 = Transpose<perm = [0, 4, 2, 1, 3]>(r)
        y3 = Flatten(x) y4 = Reshape(y1, rows)""",
        {"five": [1, 2, 2, 6, 8], "rows": [1, 64, 3]},
    ),
    "slices": (
        """y1 = Slice(x, starts, ends, axes, steps) y2, y3 = Split<axis = 2>(x, parts) y4 = Gather<axis = 1>(x, last)
        y5 = Gather<axis = 3>(x, grid) y6 = Tile(y2, twice)""",
        {"starts": [1, -1], "ends": [9, -99], "axes": [1, -1], "steps": [2, -3], "parts": [2, 4], "last": -1}
        | {"grid": [[0, 7], [3, 3]], "twice": [1, 2, 1, 2]},
    ),
    "pads": (
        'y1 = Pad(x, pads, fill) y2 = Pad<mode = "reflect">(x, sides) y3 = Pad<mode = "edge">(x, sides)',
        {"pads": [0, 1, 2, -1, 0, 0, 0, 3], "fill": 0.5, "sides": [0, 0, 1, 2, 0, 0, 3, 0]},
    ),
    "blocks": (
        's = SpaceToDepth<blocksize = 2>(x) y1 = DepthToSpace<blocksize = 2, mode = "CRD">(s) y2 = Neg(s)',
        {},
    ),
    "broadcasts": (
        """a = Reshape(x, six) m = ReduceMin<axes = [1, 3, 5]>(a) y1 = Sub(m, a) g = GlobalMaxPool(x) y2 = Add(g, map)
        p = ReduceProd<axes = [2]>(x) n = ReduceL2<axes = [3]>(x) y3 = Mul(p, n) y4 = Expand(g, wide)""",
        {"six": [1, 2, 2, 3, 4, 4], "map": np.ones((6, 8)), "wide": [1, 4, 3, 2]},
    ),
    "curves": (
        """y1 = Erf(x) y2 = Softplus(x) y3 = HardSigmoid<alpha = 0.9>(x) y4 = PRelu(x, slope) y5 = Pow(x, three)
        y6 = Clip(x, , low) y7 = Elu<alpha = 0.3>(x) y8 = Softsign(x) y9 = Mean(three, x, y1) y10 = Sign(x)""",
        {"slope": weights(4, 1, 1), "three": 3.0, "low": 0.1},
    ),
    "whole numbers": (
        """m = Mul(x, ten) i = Cast<to = 7>(m) d = Div(i, k) r = Mod(i, k) s = Sum(m, m) y1 = Cast<to = 1>(d)
        y2 = Cast<to = 1>(r) y3 = Mod<fmod = 1>(s, ten)""",
        {"ten": 10.0, "k": -3},
    ),
    "logic": (
        """a = Greater(x, low) b = LessOrEqual(x, high) c = And(a, b) d = Xor(c, b) n = Not(d) o = Or(n, a)
        y1 = Cast<to = 1>(o) m = Where(c, x, never) y2 = Exp(m)""",
        {"low": -0.2, "high": 0.4, "never": -np.inf},
    ),
    "norms": (
        """g = Reshape(x, groups) y1 = InstanceNormalization(g, two, two)
        y2 = BatchNormalization(x, four, four, four, four)""",
        {"groups": [1, 2, 96], "two": [0.5, 2.0], "four": [0.5, 1.0, 2.0, 3.0]},
    ),
    "layers": (
        """y1 = Conv<dilations = [1, 2], strides = [2, 3], pads = [1, 2, 0, 1], group = 2>(x, w) f = Reshape(x, flat)
        y2 = Conv<auto_pad = "SAME_LOWER", strides = [2]>(f, line) v = Flatten(x)
        y3 = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(v, dense, bias) y4 = MatMul(left, x)""",
        FLAT
        | {"w": weights(6, 2, 3, 3), "line": weights(3, 4, 3), "dense": weights(5, 192), "bias": weights(5)}
        | {"left": weights(2, 6)},
    ),
    "pools": (
        """y1 = MaxPool<kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1>(x)
        y2 = AveragePool<kernel_shape = [1, 5], pads = [0, 2, 0, 1], count_include_pad = 1>(x)
        y3 = MaxPool<kernel_shape = [2, 2], dilations = [2, 3]>(x)
        y4 = AveragePool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER">(x)""",
        {},
    ),
    "resizes": (
        """y1 = Resize<mode = "cubic", exclude_outside = 1>(x, , scales) y2 = Resize<mode = "nearest">(x, , , sizes)
        y3 = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , , sizes)""",
        {"scales": [1, 1, 1.7, 0.6], "sizes": [1, 4, 15, 11]},
    ),
}


@pytest.mark.parametrize("device", [BARRACUDA, SENTIS])
@pytest.mark.parametrize("case", TAILS)
def test_tails(case, device):
    text, constants = TAILS[case]
    assert_exports(tail_model(text, **constants), device)


def test_any_reshape_keeps_the_order():
    random = np.random.default_rng(0)
    for _ in range(40):
        axes = random.integers(0, 4, (2, 7))
        first, second = ([int(np.prod([3, *[2] * 6], where=row == axis)) for axis in range(4)] for row in axes)
        text = "a = Reshape(x, first) s = Softmax<axis = 1>(a) y = Reshape(s, second)"
        assert_exports(tail_model(text, first=first, second=[1, *second]), BARRACUDA)


@pytest.mark.parametrize(
    ("model", "device", "expected"),
    [
        (maps_model(opaque("y = Sin(x)")), BARRACUDA, r"/user/Sin_y: .* no form of Sin.*`device: unity-sentis` takes"),
        (tail_model("y, i = TopK(x, k)", k=[2]), BARRACUDA, r"/user/TopK_y: .*`device: unity-sentis` takes"),
        (
            tail_model("i = ArgMax<axis = 3>(x) y = Gather<axis = 3>(x, i)"),
            BARRACUDA,
            r"/user/Gather_y: A parameter of this Gather depends on the picture",
        ),
        *(
            (
                tail_model("s = Slice(x, a, b, c) y = Det(s)", a=[0], b=[6], c=[3]),
                each,
                r"/user/Det_y: .*`device: onnx`",
            )
            for each in (BARRACUDA, SENTIS)
        ),
    ],
)
def test_what_cannot_be_rewritten_is_refused_by_node(model, device, expected):
    with pytest.raises(KilnError, match=rf"(?s)^mine\.onnx, {expected}"):
        check_support(model, "unity", device, "fp32")


def test_attention_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(layers, "_LARGEST_PRODUCT", 1000)
    with pytest.raises(KilnError, match=r"(?s)MatMul_scores: .* 9,216 values, and the limit is 1,000.*unity-sentis"):
        check_support(maps_model(replace(attention(), name="out")), "unity", BARRACUDA, "fp32")
