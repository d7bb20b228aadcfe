"""Real models and Darknet's reference cases, on the stock DPU."""

import numpy as np
import pytest

from edgekiln.devices.vitis.library import library_can_decode
from edgekiln.devices.vitis.prepare import prepare, rewrite_exactly
from edgekiln.errors import KilnError
from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec
from tests.support import needs
from tests.support.dpu_models import ISA0, STOCK, assert_same_heads
from tests.support.networks import LAYER_CASES, reference_case, seeded_model

REFUSED = {"act-default-logistic": "17", "reorg": "36"}


@pytest.mark.parametrize("case", LAYER_CASES)
def test_each_layer_case_fits_unchanged_or_is_refused_by_line(case):
    original, _, _ = reference_case(case)
    assert_same_heads(rewrite_exactly(original, STOCK, replace_mish="hard_swish")[0], original)
    if line := REFUSED.get(case.split("/")[1]):
        with pytest.raises(KilnError, match=rf"lines? {line}\b"):
            prepare(original, STOCK, replace_mish="hard_swish")
    else:
        prepare(original, STOCK, replace_mish="hard_swish")


@pytest.mark.parametrize(
    ("name", "dpu", "expected"),
    [
        ("yolov4-tiny", STOCK, ["remove_slices", "fold_scale_x_y", "plain_nms"]),
        ("yolov4-leaky-416", STOCK, ["fold_scale_x_y", "plain_nms"]),
        ("yolov4-leaky-416", ISA0, ["cascade_pools", "fold_scale_x_y", "plain_nms"]),
    ],
)
def test_yolov4_fits(name, dpu, expected):
    original = seeded_model(next(needs.data("cfgs").glob(f"*/{name}.cfg")), size=(64, 64))
    assert_same_heads(rewrite_exactly(original, dpu, replace_mish=None)[0], original)
    model, rewrites = prepare(original, dpu, replace_mish=None)
    assert [each.name for each in rewrites] == expected
    assert [each.exact for each in rewrites[-2:]] == [False, False]
    assert model.operations == original.operations
    assert model.spec.nms_kind == "iou" and {head.scale_x_y for head in model.spec.heads} == {1}


def test_yolo_fastest_fits():
    original, _, _ = reference_case("models/yolo-fastest-1.1")
    assert_same_heads(rewrite_exactly(original, STOCK, replace_mish=None)[0], original)
    assert prepare(original, STOCK, replace_mish=None)[1][0].name == "rebuild_activations"


def test_the_decoder_applies_the_sigmoid_that_the_graph_lost():
    original, pixels, heads = reference_case("layers/head-new-coords")
    model, _ = prepare(original, STOCK, replace_mish=None)
    spec = Spec.from_json(model.spec.to_json())
    found = decode(run_model(model, pixels.transpose(2, 0, 1) / np.float32(255)), spec, (100, 100))
    expected = decode(heads, original.spec, (100, 100))
    assert expected and [each.class_id for each in found] == [each.class_id for each in expected]
    np.testing.assert_allclose([each.box for each in found], [each.box for each in expected], atol=1e-2)
    assert spec.heads[0].scale_x_y == 2


def test_what_the_library_cannot_decode():
    head = AnchorHead("a", ((1, 1),))
    spec = Spec(32, 32, 3, ("thing",), (head, head._replace(scale_x_y=1.2)))
    assert library_can_decode(spec, STOCK) is None
    assert "grey" in library_can_decode(spec._replace(channels=1), STOCK)
    for change, reason in (
        ({"kind": "region"}, "region"),
        ({"kind": "gaussian"}, "gaussian"),
        ({"new_coords": True}, "new_coords"),
        ({"logistic": True}, "logistic"),
        ({"anchors": ((1, 1), (2, 2))}, "has 1, 2"),
    ):
        assert reason in library_can_decode(spec._replace(heads=(head, head._replace(**change))), STOCK)
