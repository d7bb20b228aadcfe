"""The forms in which one network can be saved and fed."""

import numpy as np
import onnx
import pytest

from edgekiln.devices.onnx.export import finish
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.half import simulate_half
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.sources.onnx.plan import InputSettings
from edgekiln.sources.onnx.read import read_model
from tests.sources.test_onnx_operators import between_convolutions
from tests.support.onnx_files import as_planes, assert_same_outputs, imported, in_onnxruntime, onnx_file, pixels_of

BODY = "a = Conv<pads = [1, 1, 1, 1]>({}, w8_3_3_3, w8) r = Relu(a) y = Conv(r, w2_8_1_1)"
PLAIN = BODY.format("x")


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 17, 18, 21, 22])
def test_every_opset_ships_as_13(opset, tmp_path):
    proto = onnx_file(f"{PLAIN} z = Softmax<axis = 3>(y)", opset, outputs="float[] z")
    model = imported(tmp_path, proto)
    assert_same_outputs(model, proto)
    assert [entry.version for entry in to_onnx(model).opset_import] == [13]


def test_nodes_need_not_be_in_order(tmp_path):
    backwards = onnx_file("y = Conv(r, w2_8_1_1) r = Relu(a) a = Conv<pads = [1, 1, 1, 1]>(x, w8_3_3_3, w8)")
    assert_same_outputs(imported(tmp_path, backwards), onnx_file(PLAIN))


def test_channels_last_bytes_are_taken_as_they_are(tmp_path):
    front = "f = Cast<to = 1>(x) s = Div(f, most) t = Transpose<perm = [0, 3, 1, 2]>(s)"
    proto = onnx_file(f"{front} {BODY.format('t')}", inputs="uint8[1, 16, 24, 3] x", most=255.0)
    model = imported(tmp_path, proto)
    assert len(model.nodes) == 2
    assert_same_outputs(model, proto, lambda pixels: pixels[None])


@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_the_users_mean_scale_and_order_go_into_the_graph(color, tmp_path):
    proto, mean, std = onnx_file(PLAIN), [104, 117, 124], [57, 58, 70]
    model = imported(tmp_path, proto, given=InputSettings(color, mean, std))

    def feed(pixels):
        return as_planes(255 * ((pixels[:, :, ::-1] if color == "bgr" else pixels) - np.array(mean)) / std)

    assert_same_outputs(model, proto, feed)


def test_a_grey_model_takes_one_channel(tmp_path):
    proto = onnx_file("y = Conv(x, w2_1_3_3)", inputs="float[1, 1, 16, 24] x")
    assert_same_outputs(
        imported(tmp_path, proto, given=InputSettings(mean=[127.5])), proto, lambda p: as_planes(p - 127.5)
    )


def test_a_file_for_four_pictures_is_built_for_one(tmp_path):
    proto = onnx_file(
        f"{PLAIN} z = Reshape(y, rows)", inputs="float[4, 3, 16, 24] x", outputs="float[] z", rows=[4, 2, -1]
    )
    assert_same_outputs(imported(tmp_path, proto), proto, lambda pixels: as_planes(pixels).repeat(4, axis=0))


@pytest.mark.parametrize("inputs", ["float[1, 3, 16, 24] x", "float[n, 3, h, w] x"])
def test_a_fully_convolutional_model_takes_another_size(inputs, tmp_path):
    model = imported(tmp_path, onnx_file(PLAIN, inputs=inputs), size=(40, 8))
    assert (model.spec.width, model.spec.height) == (40, 8)
    assert_same_outputs(model, onnx_file(PLAIN, inputs="float[n, 3, h, w] x"))


def test_a_model_with_attention_keeps_its_size(tmp_path):
    with pytest.raises(KilnError, match=r"not fully convolutional: .*MatMul_m is attention.*Export it again at 48x32"):
        imported(tmp_path, between_convolutions("attention"), size=(48, 32))


def test_external_data_is_read_from_beside_the_model(tmp_path):
    onnx.save(onnx_file(PLAIN), tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    assert_same_outputs(read_model(tmp_path / "m.onnx").model, onnx_file(PLAIN))
    data = (tmp_path / "m.data").read_bytes()
    (tmp_path / "m.data").write_bytes(data[:100])
    with pytest.raises(KilnError, match=r"m\.data has 100 bytes"):
        read_model(tmp_path / "m.onnx")
    (tmp_path / "m.data").unlink()
    with pytest.raises(KilnError, match=r"external data file m\.data, which is not beside it"):
        read_model(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("opset", "norm"),
    [(12, "n, m1, m2, m3, m4 = BatchNormalization"), (15, "n, m1, m2 = BatchNormalization<training_mode = 1>")],
)
def test_training_mode_becomes_inference_mode_with_a_warning(opset, norm, tmp_path, caplog):
    text = "a = Conv(x, w8_3_1_1) {}(a, w8a, w8b, w8c, v8) {} y = Conv(d, w2_8_1_1)"
    proto = onnx_file(text.format(norm, "d, mask = Dropout(n, half, yes)"), opset, half=0.5, yes=True)
    assert_same_outputs(imported(tmp_path, proto), onnx_file(text.format("n = BatchNormalization", "d = Identity(n)")))
    assert "exported in training mode" in caplog.text


@pytest.mark.parametrize("case", ["attention", "softplus", "bilinear", "transposed", "layer norm"])
def test_carried_onnx_survives_half_precision_and_a_batch(case, tmp_path):
    proto = between_convolutions(case)
    proto.graph.node.extend(onnx_file("f = Reshape(y, rows) z = Mul(f, large)").graph.node)
    proto.graph.initializer.extend(onnx_file("", rows=[1, 2, -1], large=1e6).graph.initializer)
    proto.graph.output[0].name = "z"
    model = imported(tmp_path, proto)
    shipped, _ = finish(to_onnx(model), model.spec, precision="fp16", outputs="heads", batch=[1, 2, 4])
    onnx.checker.check_model(shipped, full_check=True)
    pictures = [as_planes(pixels_of(model.spec, seed)) for seed in range(3)]
    expected = np.vstack([in_onnxruntime(proto, picture)[0] for picture in pictures])
    for form in (shipped, simulate_half(shipped)):
        np.testing.assert_allclose(in_onnxruntime(form, np.vstack(pictures))[0], expected, atol=0.03 * expected.max())


@pytest.mark.parametrize("tail", ["z = ReduceMax<axes = [0]>(y)", "z = Transpose<perm = [1, 0, 2, 3]>(y)"])
def test_a_tail_that_would_mix_a_batch_is_refused(tail, tmp_path):
    model = imported(tmp_path, onnx_file(f"{PLAIN} {tail}", outputs="float[] z"))
    with pytest.raises(KilnError, match=r"cannot take a batch.*Remove `batch`"):
        finish(to_onnx(model), model.spec, precision="fp32", outputs="heads", batch=[1, 2, 4])
