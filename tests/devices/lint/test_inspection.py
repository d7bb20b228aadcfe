"""Inspection of files that others might have made."""

import json
import random
import re
import shutil
import subprocess

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

from edgekiln.devices.lint.inspection import ONNX_DEVICES, inspect_onnx
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.writer import to_onnx
from tests.support.networks import reference_case
from tests.support.tensorrt import real_rtx

BARRACUDA, SENTIS = "unity-barracuda", "unity-sentis"
BARRACUDA_3 = "unity-barracuda-3.0"
SHAPE = "float[1,4,6,7]"
CONSTANTS = {
    "one": np.ones(4, np.float32),
    "w": np.ones((4, 4, 3, 3), np.float32),
    "w_groups": np.ones((4, 2, 3, 3), np.float32),
    "w_depthwise": np.ones((4, 1, 3, 3), np.float32),
    "w_multiplier": np.ones((8, 1, 3, 3), np.float32),
    "half": np.array(0.5, np.float32),
    "yes": np.array(True),
    "no": np.array(False),
    "twice": np.array([1, 1, 2, 2], np.float32),
    "uneven": np.array([1, 1, 1.5, 1.5], np.float32),
    "halves": np.array([2, 2]),
    "rank5": np.array([1, 2, 2, 6, 7]),
    "rows": np.array([1, 2, 84]),
    "flat": np.array([1, 4, 42]),
    "zero": np.array(0, np.int8),
    "three": np.array(3, np.int8),
    "bias": np.ones(7, np.int32),
}
NORM = "BatchNormalization{}(x, one, one, one, one)"


@pytest.fixture
def save(tmp_path):
    def save(body, opset, inputs=f"{SHAPE} x", functions="", **options):
        header = f'<ir_version: 8, opset_import: ["" : {opset}, "my" : 1], producer_name: "tool">'
        proto = onnx.parser.parse_model(f"{header} g ({inputs}) => (float[] y) {{ {body} }} {functions}")
        proto.graph.initializer.extend(
            numpy_helper.from_array(value, name) for name, value in CONSTANTS.items() if name in body
        )
        proto.graph.output[0].ClearField("type")
        proto = onnx.shape_inference.infer_shapes(proto)
        if not proto.graph.output[0].type.tensor_type.HasField("shape"):
            proto.graph.output[0].type.CopyFrom(proto.graph.input[0].type)
        onnx.save(proto, tmp_path / "model.onnx", **options)
        return tmp_path / "model.onnx"

    return save


def said(path, device=None):
    return [f"{finding.severity}: {finding.problem}" for finding in inspect_onnx(path, device).findings]


@pytest.mark.parametrize(
    ("opset", "body", "training"),
    [
        (6, "y = " + NORM.format(""), True),
        (6, "y = " + NORM.format("<is_test = 1>"), False),
        (9, "y, a, b, c, d = " + NORM.format(""), True),
        (9, "y = " + NORM.format(""), False),
        (15, "y, a, b = " + NORM.format("<training_mode = 1>"), True),
        (15, "y = " + NORM.format("<training_mode = 0>"), False),
        (6, "y = Dropout(x)", True),
        (6, "y = Dropout<is_test = 1>(x)", False),
        (10, "y, mask = Dropout(x)", False),
        (13, "y = Dropout(x, half, yes)", True),
        (13, "y = Dropout(x, half, no)", False),
        (13, "y = Dropout(x, half)", False),
        (13, "t = Constant<value = bool {1}>() y = Dropout(x, half, t)", True),
        (13, "i = Constant<value_int = 1>() t = Cast<to = 9>(i) u = Identity(t) y = Dropout(x, half, u)", True),
    ],
)
def test_training_mode_in_every_spelling(opset, body, training, save):
    path = save(body, opset)
    assert [("fault" in line and "training mode" in line) for line in said(path)] == [True] * training
    if opset >= 7:  # onnxruntime is the witness: in inference mode, it gives x - 1 + 1 or x
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        image = np.linspace(3, 9, 168, dtype=np.float32).reshape(1, 4, 6, 7)
        result = onnxruntime.InferenceSession(path, options).run(None, {"x": image})[0]
        assert np.allclose(result, image, atol=1e-3) != training


def test_training_mode_in_a_subgraph_a_function_and_an_input(save):
    branches = f"then_branch = a () => ({SHAPE} p) {{ p = Dropout(x, half, yes) }}, "
    branches += f"else_branch = b () => ({SHAPE} q) {{ q = Identity(x) }}"
    (finding,) = inspect_onnx(save(f"y = If<{branches}>(no)", 13)).faults
    assert finding.node == "y > then_branch > p"

    function = '<domain: "my", opset_import: ["" : 13]> Drop (a, r, t) => (b) { b = Dropout(a, r, t) }'
    assert "training mode" in said(save("y = my.Drop(x, half, yes)", 13, functions=function))[0]
    path = save("y = my.Drop(x, half, no)", 13, functions=function)
    assert said(path) == said(path, "nvidia-gpu") == []
    assert all("local functions" in said(path, device)[0] for device in (SENTIS, "jetson-nano"))

    (line,) = said(save("y = Dropout(x, half, t)", 13, f"{SHAPE} x, bool t"))
    assert line.startswith("warning: Dropout takes its training mode")


POOL = "y = MaxPool<kernel_shape = [2, 2], {}>(x)"
RESIZE = 'y = Resize<mode = "{}", coordinate_transformation_mode = "{}", nearest_mode = "{}">(x, , twice)'
QDQ = "q = QuantizeLinear(x, half, {0}) y = DequantizeLinear(q, half, {0})"
NMS = "y = NonMaxSuppression(x, x)"


@pytest.mark.parametrize(
    ("device", "opset", "body", "expected"),
    [
        (BARRACUDA, 9, "y = Conv<group = 2>(x, w_groups)", "fault: Barracuda takes every Conv with groups"),
        (BARRACUDA, 9, "y = Conv<group = 4>(x, w_multiplier)", "fault: Barracuda takes every Conv with groups"),
        (BARRACUDA, 9, "y = Conv<group = 4>(x, w_depthwise)", None),
        (BARRACUDA, 9, "y = Conv<strides = [1, 2]>(x, w)", "fault: Barracuda swaps the two strides"),
        (BARRACUDA, 9, 'y = Conv<strides = [2, 2], auto_pad = "SAME_LOWER">(x, w)', "fault: With auto_pad"),
        (BARRACUDA, 9, 'y = Conv<strides = [1, 1], auto_pad = "SAME_LOWER">(x, w)', None),
        (BARRACUDA, 9, "y = Conv(x, x)", "fault: Barracuda needs the parameters of Conv"),
        (BARRACUDA, 9, "k = Neg(w) y = Conv(x, k)", None),
        (BARRACUDA, 9, "a = Add(x, half) y = Conv<pads = [1, 1, 1, 1]>(a, w)", "warning: From 2.0"),
        (BARRACUDA, 9, "y = MaxPool<kernel_shape = [1, 2]>(x)", "fault: Barracuda swaps the height and width"),
        (BARRACUDA, 10, POOL.format("strides = [2, 2], ceil_mode = 1"), "fault: Barracuda ignores ceil_mode"),
        (BARRACUDA, 10, POOL.format("ceil_mode = 1"), None),
        (BARRACUDA, 9, "y = Softplus(x)", "fault: Barracuda 1.0 has no Softplus; 3.0 has"),
        (BARRACUDA, 18, "y = Mish(x)", "fault: Barracuda has no Mish"),
        (BARRACUDA, 13, "y, z = Split<axis = 1>(x, halves)", "fault: Barracuda 3.0 needs the sizes of Split"),
        (BARRACUDA, 9, "y = Reshape(x, rank5)", "fault: Barracuda 1.0 has no tensors of rank above 4"),
        (BARRACUDA, 9, "y = Reshape(x, rows)", "fault: Barracuda 1.0 reshapes in NHWC order"),
        (BARRACUDA, 9, "y = Reshape(x, flat)", None),
        (BARRACUDA, 9, "y = Transpose<perm = [0, 1, 3, 2]>(x)", "fault: Barracuda 1.0 rejects this order"),
        (BARRACUDA, 9, "y = Transpose<perm = [0, 2, 3, 1]>(x)", "warning: Barracuda 1.0 skips this Transpose"),
        (BARRACUDA, 9, "y = Cast<to = 7>(x)", "fault: Barracuda skips Cast"),
        (BARRACUDA, 9, "y = Pad<pads = [0, 1, 0, 0, 0, 0, 0, 0]>(x)", "fault: Barracuda 1.0 ignores padding"),
        (BARRACUDA, 13, "y = Softmax(x)", "fault: Barracuda takes the default axis"),
        (BARRACUDA, 9, "y = Softmax<axis = 3>(x)", "fault: Barracuda 1.0 ignores the axis"),
        (BARRACUDA, 9, "y = Upsample(x, uneven)", "fault: Barracuda gets Upsample right only"),
        (BARRACUDA, 13, RESIZE.format("nearest", "asymmetric", "floor"), None),
        (BARRACUDA, 13, RESIZE.format("nearest", "align_corners", "floor"), "fault: Barracuda ignores the align"),
        (BARRACUDA, 13, RESIZE.format("linear", "align_corners", "floor"), "fault: Barracuda runs linear"),
        (BARRACUDA, 13, RESIZE.format("cubic", "half_pixel", "floor"), "fault: Barracuda runs cubic"),
        (BARRACUDA, 13, "y = Softmax<axis = 1>(x)", "fault: Barracuda 1.0 ignores the axis"),
        (BARRACUDA, 9, "y = ReduceMax<axes = [2, 3]>(x)", "fault: Barracuda 1.0 has ReduceMax only along the channels"),
        (BARRACUDA, 9, "y = ReduceMax<axes = [1]>(x)", None),
        (BARRACUDA, 9, "y = ConvTranspose<pads = [1, 1, 0, 0]>(x, w)", "fault: Barracuda needs ConvTranspose"),
        (BARRACUDA, 9, "y = ConvTranspose<pads = [1, 0, 1, 0], strides = [2, 2]>(x, w)", None),
        (BARRACUDA_3, 9, "r = Reshape(x, rank5) s = Softplus(r) y = Transpose<perm = [0, 1, 3, 4, 2]>(s)", None),
        (BARRACUDA_3, 13, "s = Softmax<axis = 2>(x) y = ReduceMean<axes = [2, 3], keepdims = 0>(s)", None),
        (BARRACUDA_3, 9, "y = ReduceMean<axes = [1, 2, 3], keepdims = 0>(x)", "fault: With keepdims=0"),
        (BARRACUDA_3, 9, "y = ReduceMean(x)", "fault: Barracuda does not take ReduceMean without axes"),
        (BARRACUDA_3, 9, "y = Softmax<axis = 1>(x)", "fault: Barracuda 3.0 runs Softmax along one axis"),
        (BARRACUDA_3, 9, "y = Conv<group = 2>(x, w_groups)", "fault: Barracuda takes every Conv with groups"),
        (BARRACUDA_3, 18, "y = Mish(x)", "fault: Barracuda has no Mish"),
        (SENTIS, 13, "y = Conv<group = 2>(x, w_groups)", None),
        (SENTIS, 13, QDQ.format("zero"), "fault: Sentis has no QuantizeLinear"),
        (SENTIS, 18, "y = Mish(x)", "warning: Sentis 1.2 has no Mish"),
        (SENTIS, 18, "y = Relu(x)", "warning: The opset is 18"),
        (SENTIS, 13, NMS, "warning: Sentis has no NonMaxSuppression on the GPUPixel"),
        (SENTIS, 13, POOL.format("dilations = [2, 2]"), "fault: Sentis ignores dilations"),
        ("jetson-nano", 14, "y = Relu(x)", "fault: TensorRT 8.2: opset 14 is too new"),
        ("jetson-xavier", 17, "y = Relu(x)", "warning: TensorRT 8.2: opset 17"),
        ("jetson-xavier", 18, "y = Relu(x)", "fault: TensorRT 8.2 and 8.5: opset 18"),
        ("jetson-orin", 17, "y = Relu(x)", None),
        ("jetson-orin", 18, "y = Mish(x)", "warning: TensorRT 8.5: Mish is not supported"),
        ("jetson-nano", 13, "y = NonZero(x)", "fault: TensorRT 8.2: NonZero is not supported"),
        ("jetson-nano", 13, NMS, "warning: TensorRT 8.2: NonMaxSuppression is experimental"),
        ("jetson-nano", 13, QDQ.format("zero"), "fault: The Jetson Nano has no INT8"),
        ("jetson-orin", 13, QDQ.format("zero"), None),
        ("nvidia-gpu", 13, QDQ.format("three"), "fault: TensorRT rejects a zero point"),
        ("rtx", 13, "b = DequantizeLinear(bias, half) y = Add(x, b)", "fault: TensorRT rejects an INT32 bias"),
        ("rtx", 13, NMS, "fault: TensorRT for RTX: NonMaxSuppression"),
        ("rtx", 13, "y = EfficientNMS_TRT(x)", "fault: TensorRT for RTX has no EfficientNMS_TRT"),
        ("nvidia-gpu", 13, "y = my.Plugin(x)", "warning: my.Plugin is not a standard operator"),
        ("onnx", 13, "y = my.Plugin(x)", "fault: onnxruntime"),
        (None, 13, "y = Relu(nowhere)", "fault: The file is not valid ONNX"),
        (None, 13, "n = Constant<value = float {nan}>() y = Add(x, n)", "fault: Weights hold NaN"),
    ],
)
def test_what_a_runtime_gets_wrong(device, opset, body, expected, save):
    lines = said(save(body, opset), device)
    if expected:
        assert any(line.startswith(expected) for line in lines), lines
    else:
        assert [line for line in lines if "written for opset 9" not in line] == []


@pytest.mark.parametrize(
    ("rest", "misled"),
    [
        ("y = Reshape(t, rows)", None),
        ("s = Sigmoid(t) r = Reshape(s, rows) m = Mul(r, half) y = Reshape(m, flat)", None),
        ("r = Reshape(t, rows) f = Flatten(r) y = Concat<axis = 1>(f, f)", None),
        ("r = Reshape(t, rows) s = Sigmoid(r) y = Concat<axis = 1>(s, s)", "Concat"),
    ],
)
def test_a_reshape_after_a_transpose_to_nhwc_is_no_scramble(rest, misled, save):
    path = save(f"t = Transpose<perm = [0, 2, 3, 1]>(x) {rest}", 9)
    faults = inspect_onnx(path, BARRACUDA).faults
    assert [f"misleads the {misled} after it" in each.problem for each in faults] == [True] * bool(misled)
    newer = inspect_onnx(path, BARRACUDA_3)
    assert (newer.findings, newer.layout) == ((), "NHWC")


def test_the_summary(save):
    path = save("a = Softplus(x) y = Softplus(a)", 11, "float[batch,3,32,48] x")
    summary = json.loads(json.dumps(inspect_onnx(path, BARRACUDA).to_json()))
    assert [summary[key] for key in ("opset", "ir_version", "producer", "layout")] == [11, 8, "tool", "NHWC"]
    assert summary["inputs"] == [
        {"name": "x", "type": "float32", "shape": ["batch", 3, 32, 48], "runtime_shape": ["batch", 32, 48, 3]}
    ]
    assert [(each["severity"], each["node"], each["count"]) for each in summary["findings"]] == [
        ("fault", "a", 2),
        ("warning", None, 1),
    ]
    assert inspect_onnx(path, SENTIS).layout == "NCHW"
    assert "optimization profile" in said(path, "rtx")[0]
    assert inspect_onnx(save("y = Relu(x)", 11, "float[1,32,48,3] x")).layout == "NHWC"


@pytest.mark.parametrize("device", [device for device in ONNX_DEVICES if device != BARRACUDA])
def test_our_plain_export_is_clean(device, tmp_path):
    onnx.save(to_onnx(reference_case("models/yolo-fastest-1.1")[0]), tmp_path / "net.onnx")
    assert said(tmp_path / "net.onnx", device) == []


def test_external_data(save, tmp_path):
    path = save("y = Conv(x, w)", 9, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert said(path, "onnx") == []
    assert said(path, BARRACUDA) == ["fault: Barracuda does not read external data."]
    (tmp_path / "w.bin").write_bytes(b"short")
    assert "cut short at 5 bytes" in said(path)[0]
    (tmp_path / "w.bin").unlink()
    assert "'w.bin', which is missing" in said(path)[0]
    proto = onnx.load(path, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../w.bin"
    path.write_bytes(proto.SerializeToString())
    assert "outside the model's folder" in said(path)[0]


def test_a_training_switch_in_external_data(save):
    path = save("y = Dropout(x, half, yes)", 13, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert said(path)[0].startswith("fault: Dropout is in training mode")


@pytest.mark.parametrize(
    ("data", "guess"),
    [
        (b"", "another kind"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs", "LFS"),
        (b"PK\3\4", "zip"),
    ],
)
def test_other_files_are_named(data, guess, tmp_path):
    (tmp_path / "a.onnx").write_bytes(data)
    with pytest.raises(KilnError, match=f"is not an ONNX model.*{guess}"):
        inspect_onnx(tmp_path / "a.onnx")


def test_a_missing_file_and_a_wrong_device(tmp_path):
    with pytest.raises(KilnError, match="cannot be read"):
        inspect_onnx(tmp_path / "none.onnx")
    with pytest.raises(KilnError, match="Did you mean 'unity-sentis'"):
        inspect_onnx(tmp_path / "none.onnx", "unity-sentris")


def test_damaged_files_give_a_result_or_a_clear_error(save):
    body = "c = Conv<group = 4, strides = [2, 2]>(x, w_depthwise) p = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(c)"
    body += ' t = Constant<value = bool {1}>() d = Dropout(p, half, t) r = Resize<mode = "nearest">(d, , twice)'
    path = save(f"{body} q = QuantizeLinear(r, half, zero) k = Cast<to = 1>(q) y = Softmax<axis = 1>(k)", 13)
    whole, source, outcomes = path.read_bytes(), random.Random(0), set()
    for _ in range(1500):
        data = bytearray(whole)
        for _ in range(source.randint(1, 3)):
            data[source.randrange(len(data))] = source.choice([0, 1, 2, 7, source.randrange(256)])
        path.write_bytes(data)
        try:
            json.dumps(inspect_onnx(path, source.choice(ONNX_DEVICES)).to_json())
            outcomes.add("result")
        except KilnError:
            outcomes.add("error")
    assert outcomes == {"result", "error"}


BUILD_WITH_RTX = """
import sys, tensorrt_rtx as trt
log = trt.Logger(trt.Logger.INTERNAL_ERROR)
for path in sys.argv[1:]:
    builder = trt.Builder(log)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, log)
    built = parser.parse_from_file(path) and builder.build_serialized_network(network, builder.create_builder_config())
    print("verdict", "built" if built else "rejected")
"""


@pytest.mark.slow
def test_rtx_verdicts_agree_with_the_real_builder(save):
    bodies = [
        "y = Conv<group = 2>(x, w_groups)",
        "y = Dropout(x, half, no)",
        "y = Dropout(x, half, yes)",
        "y, a, b, c, d = " + NORM.format(""),
        QDQ.format("zero"),
        QDQ.format("three"),
        "b = DequantizeLinear(bias, half) y = Add(x, b)",
        "y = EfficientNMS_TRT(x)",
        "y, s, z = DynamicQuantizeLinear(x)",
        "p = Constant<value_ints = [1, 42, 4]>() b = Reshape(x, p) s = Reshape(x, flat) "
        "n = Constant<value_ints = [5]>() y = NonMaxSuppression(b, s, n)",
    ]
    paths = []
    for index, body in enumerate(bodies):
        path = save(body, 13)
        paths.append(path.rename(path.with_stem(str(index))))
    python = shutil.which("python", path=real_rtx()["PATH"])
    printed = subprocess.run([python, "-c", BUILD_WITH_RTX, *paths], check=True, capture_output=True, text=True).stdout
    ours = ["rejected" if inspect_onnx(path, "rtx").faults else "built" for path in paths]
    assert re.findall(r"verdict (\w+)", printed) == ours
    assert ours.count("built") == 3
