"""selftest passes a healthy device and fails a sick one. Here the back end is the host's, with a fault added."""

import cv2
import numpy as np
import onnx
import pytest

from edgekiln.datasets.shapes import draw_scene
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.bundle import known
from edgekiln.runtime.bundle.manifest import read_manifest, seal
from edgekiln.runtime.programs import selftest
from edgekiln.runtime.tasks.pictures import prepare
from tests.support import kits, needs
from tests.support.networks import reference_case

BLANK = np.full((128, 160, 3), 128, np.uint8)


@pytest.fixture
def check(monkeypatch):
    def run(folder, fault=lambda output: output, feed=lambda pixels: pixels, network=None):
        network = network or onnx_network(onnx.load(folder / "shapes.onnx"))
        faulty = lambda pixels: [fault(output) for output in network(feed(pixels))]  # noqa: E731
        monkeypatch.setattr(selftest, "open_backend", lambda *_: faulty)
        selftest.main(folder, [])

    return run


@pytest.mark.parametrize("outputs", ["heads", "boxes"])
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_each_precision_passes_and_fails_on_a_mirrored_picture(tmp_path, check, precision, outputs):
    bundle = kits.make_kit(tmp_path / "bundle", precision=precision, outputs=outputs)
    assert "passed its selftest" in kits.succeeds(bundle / "selftest")
    with pytest.raises(KilnError, match=r"the box '\w+' of score .* is missing"):
        check(bundle, feed=lambda pixels: pixels[:, ::-1])


def with_float16_biases(original):
    """A Q/DQ model as a GPU might compute it: a few roundings fall the other way, and the difference grows."""
    proto = onnx.load_from_string(original.SerializeToString())
    biases = {node.input[2] for node in proto.graph.node if node.op_type == "Conv"}
    for tensor in proto.graph.initializer:
        if tensor.name in biases:
            rounded = onnx.numpy_helper.to_array(tensor).astype(np.float16).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, tensor.name))
    return proto


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("seed", range(6))
def test_a_device_that_rounds_differently_passes(tmp_path, check, capsys, precision, seed):
    """Hard scenes have boxes near the threshold, and near each other."""
    bundle = kits.make_kit(tmp_path / "kit", "jetson-orin", precision, picture=draw_scene(seed, hard=True)[0])
    other = with_float16_biases(kits.demo_qdq()) if precision == "int8" else to_onnx(kits.demo_model())
    check(bundle, network=onnx_network(other))
    assert "outputs: 0.00%" not in capsys.readouterr().out


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_model_that_sees_nothing_fails_on_a_picture_without_boxes(tmp_path, check, capsys, precision):
    bundle = kits.make_kit(tmp_path / "bundle", precision=precision, picture=BLANK)
    check(bundle)
    assert "boxes: 0 " in capsys.readouterr().out
    with pytest.raises(KilnError, match="the raw outputs are"):
        check(bundle, lambda output: np.broadcast_to(output.mean(axis=(1, 2), keepdims=True), output.shape))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda output: output * np.nan, "NaN or infinity"),
        (lambda output: output.transpose(1, 2, 0), "have the shapes"),
        (lambda output: output + 20, "is new"),
    ],
)
def test_faulty_outputs_are_named(tmp_path, check, fault, message):
    with pytest.raises(KilnError, match=message):
        check(kits.make_kit(tmp_path / "bundle", picture=BLANK), fault)


def test_on_a_dpu_every_differing_value_is_counted(tmp_path, check, capsys):
    bundle, model = kits.make_kit(tmp_path / "bundle", precision="int8"), kits.demo_model()
    exact = onnx_network(to_onnx(model))

    def simulator(pixels):
        return [np.round(output * 4) / 4 for output in exact(pixels)]

    def one_step_off(output):
        output[-1, -1, -1] += 0.25
        return output

    known.write_answer(bundle, draw_scene(1)[0], model.spec, simulator, every_value=True)
    seal(bundle, read_manifest(bundle) | {"dpu": {}})
    check(bundle, one_step_off, network=simulator)
    total = sum(np.prod(model.shapes[name]) for name in model.outputs)
    assert f"2 of {total:,} INT8 outputs differ" in capsys.readouterr().out


@pytest.mark.parametrize("case", ["models/himax-person-160-gray", "layers/non-square"])
def test_the_known_picture_is_stored_without_loss(tmp_path, case):
    model, _, _ = reference_case(case)
    spec, picture = model.spec._replace(letterbox=True), cv2.imread(str(needs.data("coco/samples/person.jpg")))
    known.write_answer(tmp_path, picture, spec, onnx_network(to_onnx(model)), every_value=False)
    np.testing.assert_array_equal(known.read_answer(tmp_path, spec).pixels, prepare(picture, spec))
