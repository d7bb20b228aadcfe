"""fp16, decoded boxes and a free batch axis."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.onnx.export import finish
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.boxes import add_boxes
from edgekiln.formats.onnx.half import simulate_half, to_half
from edgekiln.formats.onnx.session import onnx_network, open_session
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare, to_float
from tests.support import kits
from tests.support.networks import LAYER_CASES, model_from_text, reference_case

ONE_LAYER = """[net]
width=8
height=8
channels=3
[convolutional]
filters=6
size=1
activation={}
[yolo]
classes=1
num=1
mask=0
anchors=4,4
"""
WHITE = np.full((8, 8, 3), 255, np.uint8)


def one_layer(folder, activation, weight):
    model = model_from_text(ONE_LAYER.format(activation), folder)
    (conv,) = model.nodes
    return model.with_nodes([replace(conv, weight=np.full_like(conv.weight, weight), bias=0 * conv.bias)])


def assert_boxes_are_the_heads_decoded(proto, spec, pixels):
    boxes = add_boxes(proto, spec)
    onnx.checker.check_model(boxes, full_check=True)
    size = spec.width, spec.height
    heads, rows = onnx_network(proto)(pixels), onnx_network(boxes)(pixels)
    assert rows[0].shape == (sum(len(h.anchors) * out[0].size for h, out in zip(spec.heads, heads, strict=True)), 6)
    best_class = {}
    for found in decode(heads, spec, size, 0.1, nms_threshold=2):
        best_class.setdefault(found.box, found)
    ours = decode(rows, spec._replace(outputs="boxes"), size, 0.1, nms_threshold=2)
    assert len(ours) == len(best_class) > 0
    table = np.array([[found.class_id, 100 * found.score, *found.box] for found in ours])
    for found in best_class.values():
        assert np.isclose(table, [found.class_id, 100 * found.score, *found.box], 1e-4, 2e-3).all(axis=1).any()


@pytest.mark.parametrize("case", [case for case in LAYER_CASES if any(w in case for w in ("head-", "square", "*"))])
def test_boxes_in_the_graph_equal_the_runtimes_for_every_kind_of_head(case):
    model, pixels, _ = reference_case(case)
    assert_boxes_are_the_heads_decoded(to_onnx(model), model.spec, pixels)


def test_boxes_of_a_region_head_without_softmax():
    model, pixels, _ = reference_case("layers/head-region-softmax")
    heads = tuple(head._replace(softmax=False) for head in model.spec.heads)
    assert_boxes_are_the_heads_decoded(to_onnx(model), model.spec._replace(heads=heads), pixels)


def test_boxes_of_a_quantized_graph():
    spec = kits.demo_model().spec
    assert_boxes_are_the_heads_decoded(kits.demo_qdq(), spec, prepare(draw_scene(1)[0], spec))


def test_a_wild_size_still_fits_float16(tmp_path):
    model = one_layer(tmp_path, "linear", 100)
    (rows,) = onnx_network(add_boxes(to_onnx(model), model.spec))(WHITE)
    assert 10_000 < np.abs(rows).max() < np.finfo(np.float16).max


@pytest.mark.parametrize("case", LAYER_CASES)
def test_fp16_is_valid_and_near_darknet(case):
    model, pixels, expected = reference_case(case)
    half = to_half(to_onnx(model))
    onnx.checker.check_model(half, full_check=True)
    assert {each.type.tensor_type.elem_type for each in (*half.graph.input, *half.graph.output)} == {TensorProto.FLOAT}
    assert {each.data_type for each in half.graph.initializer if len(each.dims) == 4} == {TensorProto.FLOAT16}
    assert "Clip" not in {node.op_type for node in half.graph.node}
    for proto in (half, simulate_half(half)):
        for ours, theirs in zip(onnx_network(proto)(pixels), expected, strict=True):
            assert 0 < np.abs(ours - theirs).max() < 0.01 * np.abs(theirs).max()


def test_mish_never_takes_the_exponential_of_a_large_number(tmp_path):
    half = simulate_half(to_half(to_onnx(one_layer(tmp_path, "mish", 100))))
    (softplus,) = (node for node in half.graph.node if node.op_type == "Softplus")
    half.graph.output.add(name=softplus.input[0])
    result, exponent = onnx_network(half)(WHITE)
    assert np.exp(exponent.max()) < np.finfo(np.float16).max
    np.testing.assert_array_equal(result, 300)


def test_the_simulation_overflows_as_a_gpu_would_and_no_kit_is_made(tmp_path):
    model = one_layer(tmp_path, "linear", 30_000)
    assert np.isinf(onnx_network(simulate_half(to_half(to_onnx(model))))(WHITE)[0]).all()
    with pytest.raises(KilnError, match="overflowed, so choose fp32"):
        kits.make_kit(tmp_path / "kit", "jetson-nano", "fp16", model=model, picture=WHITE)


def test_the_simulation_leaves_other_precisions_alone():
    assert simulate_half(kits.demo_qdq()) == kits.demo_qdq()


def test_weights_beyond_fp16_are_refused(tmp_path):
    with pytest.raises(KilnError, match="reach 70,000, but fp16 ends at 65,504"):
        to_half(to_onnx(one_layer(tmp_path, "linear", 70_000)))


@pytest.mark.parametrize("case", ["layers/reorg", "layers/upsample", "layers/head-gaussian"])
@pytest.mark.parametrize("outputs", ["heads", "boxes"])
def test_a_batch_gives_each_picture_its_own_result(case, outputs):
    model, pixels, _ = reference_case(case)
    original = to_onnx(model)
    proto, spec = finish(original, model.spec, precision="fp16", outputs=outputs, batch=[1, 2, 4])
    assert original == to_onnx(model)
    assert spec.outputs == outputs
    onnx.checker.check_model(proto, full_check=True)
    pictures = [pixels, pixels[::-1], 255 - pixels]
    together = open_session(proto).run(None, {"input": np.concatenate([to_float(each) for each in pictures])})
    for index, picture in enumerate(pictures):
        for alone, batch in zip(onnx_network(proto)(picture), together, strict=True):
            np.testing.assert_allclose(batch[index], alone, rtol=2e-3, atol=2e-3)
