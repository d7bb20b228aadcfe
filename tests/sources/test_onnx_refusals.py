"""Files that cannot be built get a message with the cause."""

import pickle

import numpy as np
import onnx
import pytest

from edgekiln.errors import KilnError
from edgekiln.sources.onnx.load import MAX_BYTES, MAX_NODES
from edgekiln.sources.onnx.plan import InputSettings
from edgekiln.sources.onnx.read import read_model
from tests.support import needs
from tests.support.command import edgekiln
from tests.support.onnx_files import PICTURE, imported, onnx_file

CONV = "y = Conv(x, w2_3_1_1)"
WHOLE = onnx_file(CONV).SerializeToString()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("my best.pt", "yolo export model='my best.pt' format=onnx"),
        ("best.onnx", "yolo export model=best.onnx"),
        ("net.h5", "--keras net.h5 --output net.onnx"),
        ("net.tflite", "--tflite net.tflite --output net.onnx"),
        ("net.pb", "--graphdef net.pb"),
        ("saved_model.pb", "--saved-model FOLDER"),
    ],
)
def test_another_format_gets_the_command_that_makes_onnx_and_is_never_unpickled(name, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(pickle.dumps(Trap(tmp_path / "ran"), protocol=2))
    with pytest.raises(KilnError) as refusal:
        read_model(tmp_path / name, shown={"onnx": name})
    assert command in str(refusal.value)
    assert command in edgekiln("inspect", name).err or name == "best.onnx"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (WHOLE[: len(WHOLE) // 2], "is cut off or damaged"),
        (b"", "is not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "web page"),
    ],
    ids=["cut off", "empty", "pointer", "page"],
)
def test_a_file_that_is_no_model(content, cause, tmp_path):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(KilnError, match=cause):
        read_model(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("proto", "options", "cause"),
    [
        (onnx_file(CONV, inputs=f"{PICTURE}, float[2] scale"), {}, r"has 2 inputs \(x, scale\)"),
        (onnx_file(CONV, inputs="float[1, 300] x"), {}, "its input x has 1 x 300"),
        (onnx_file(CONV, inputs="int64[1, 3, 8, 8] x"), {}, "its input x is int64"),
        (onnx_file(CONV, opset=6), {}, "has opset 6"),
        (onnx_file(f"{CONV} z = acme.Plugin(y)"), {}, "Plugin is an operator of acme"),
        (onnx_file("y = Relu(x)"), {}, "has no convolution"),
        (onnx_file("y = Conv(x, w2_5_1_1)"), {}, "cannot run at 24x16"),
        (onnx_file("y = Conv(x, bad)", bad=np.full((2, 3, 1, 1), np.nan)), {}, "y: its weights hold NaN"),
        (onnx_file(CONV), {"size": (9000, 32)}, "the limit is 8,192"),
        (onnx_file("y = Conv(x, w64_3_1_1)", inputs="float[1, 3, 4096, 4096] x"), {}, "the limit is 268,435,456"),
        (onnx_file(CONV), {"task": "detect"}, "not a detector whose decoding edgekiln knows"),
        (onnx_file(CONV), {"task": "classify"}, "is not a classifier"),
        (onnx_file(CONV), {"given": InputSettings(mean=[0.485], std=[0.229])}, r"Give \[123.675\] and \[58.395\]"),
        (onnx_file(CONV), {"given": InputSettings(mean=[1, 2])}, "`input.mean` has 2 numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_built(proto, options, cause, tmp_path):
    with pytest.raises(KilnError, match=f"^mine.onnx.*{cause}"):
        imported(tmp_path, proto, **options)


def test_the_limits_on_bytes_and_nodes(tmp_path):
    with (tmp_path / "large.onnx").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(KilnError, match="the limit is 1,000,000,000"):
        read_model(tmp_path / "large.onnx")
    proto = onnx_file(CONV)
    proto.graph.node.extend([onnx.helper.make_node("Relu", ["y"], ["z"])] * MAX_NODES)
    with pytest.raises(KilnError, match="20,001 nodes"):
        imported(tmp_path, proto)


@pytest.mark.parametrize("name", ["yolo11n_320_dynq", "yolo11n_320_qdq"])
def test_a_quantized_file(name):
    with pytest.raises(KilnError, match=r"is already quantized.*Give the float export"):
        read_model(needs.data(f"onnx/quantized/{name}.onnx"))
