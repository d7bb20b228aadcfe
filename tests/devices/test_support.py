"""A device that cannot take an operator says so early, and names the node and a device that can."""

import pytest

from edgekiln.devices.contents import check_support
from edgekiln.errors import KilnError
from edgekiln.model.activations import LOGISTIC
from edgekiln.model.nodes import AvgPool, Pads, Resize
from edgekiln.plan.project import Project
from tests.devices.vitis.layer_cases import STEM, transposed
from tests.support.foreign_models import attention, conv, maps_model, tail_model

FAMILIES = {"kv260": "vitis", "tensorflow": "tensorflow"}


def check(model, device):
    check_support(model, FAMILIES.get(device, "tensorrt"), device, "fp32")


@pytest.mark.parametrize(
    ("device", "model", "message"),
    [
        ("kv260", maps_model(attention()), "node /user/Reshape_heads: .* MatMul"),
        ("kv260", tail_model("y = Softmax(x)"), "node /user/Softmax_y: .*follow the last convolutions"),
        ("kv260", maps_model(Resize(name="big", height=9, width=9, **STEM)), "node big: .*bilinear"),
        ("kv260", maps_model(AvgPool(name="blur", size=3, pads=Pads(1, 1, 1, 1), **STEM)), "node blur: .*padding"),
        ("kv260", maps_model(transposed("odd", (3, 3), pads=Pads(1, 1, 1, 1))), "node odd: .*SAME or VALID"),
        ("kv260", maps_model(conv("inner", "stem", 4, 4, LOGISTIC), conv("end", "inner", 4, 4)), "node inner: .*sigm"),
        ("tensorflow", tail_model("y, at = TopK(x, k)", k=[2]), "node /user/TopK_y: .*translate TopK"),
        ("tensorflow", tail_model("y = Pow(x, x)"), "node /user/Pow_y: .*input 2 depends on the picture"),
        ("jetson-orin", tail_model("at = NonZero(x)\ny = Cast<to = 1>(at)"), "node /user/NonZero_at: .*shape"),
        ("jetson-nano", tail_model("y = Gelu(x)", 20), "node /user/Gelu_y: .*Gelu has no form in opset 13"),
    ],
)
def test_the_refusal_names_the_node_and_another_device(device, model, message):
    with pytest.raises(KilnError, match=rf"(?s)^mine.onnx.*{message}.*`device: .*onnx`"):
        check(model, device)


@pytest.mark.parametrize("device", ["tensorflow", "jetson-nano", "jetson-orin", "rtx"])
def test_attention_and_a_plain_tail_are_taken(device, caplog):
    check(maps_model(attention()), device)
    check(tail_model("y = Softmax(x)"), device)
    assert not caplog.records


@pytest.mark.parametrize("device", ["kv260", "jetson-orin", "tensorflow"])
def test_no_picture_is_read_and_nothing_is_quantized_before_the_check(device):
    target = {"model": "m", "device": device, "evaluation": {"dataset": "photos"}}
    target |= {} if device == "tensorflow" else {"precision": "int8", "calibration": "photos"}
    values = {"models": {"m": {"onnx": "m.onnx"}}, "datasets": {"photos": {"images": "p"}}, "targets": {"t": target}}
    jobs = Project([], values).goals["t"].archive.job.chain
    unchecked = {job.step for job in jobs if all(each.step != "check_operators" for each in job.chain)}
    assert unchecked == {"read_onnx"} and "select_pictures" in {job.step for job in jobs}
