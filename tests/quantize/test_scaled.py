import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edgekiln.formats.onnx.qdq import to_qdq
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.quantize.pipeline import quantize_scaled
from tests.support.calibration import head_snr
from tests.support.networks import LAYER_CASES, reference_case


@pytest.fixture(scope="module")
def proto(demo, pixels):
    return to_qdq(quantize_scaled(demo, pixels, threads=1).product)


def test_the_file_is_close_to_the_float_model(proto, demo, unseen):
    onnx.checker.check_model(proto, full_check=True)
    assert head_snr(onnx_network(proto), demo, unseen) > 26


def test_pairs_are_placed_as_tensorrt_wants(proto):
    makers = {node.output[0]: node for node in proto.graph.node}
    constants = {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}
    assert [entry.version for entry in proto.opset_import] == [13]
    assert {makers[output.name].op_type for output in proto.graph.output} == {"Conv"}
    for node in proto.graph.node:
        rounded = [name in makers and makers[name].op_type == "DequantizeLinear" for name in node.input]
        if node.op_type == "Conv":
            assert rounded == [True, True, False]
            weight, step, _ = (constants[name] for name in makers[makers[node.input[1]].input[0]].input)
            codes = weight / step[:, None, None, None]
            np.testing.assert_allclose(codes, np.rint(codes).clip(-128, 127), atol=1e-3)
        elif node.op_type == "Add":
            assert sorted(rounded) == [False, True]
        elif node.op_type == "QuantizeLinear":
            step, zero = (constants[name] for name in node.input[1:])
            assert (step > 0).all() and zero.dtype == np.int8 and zero.shape == step.shape and not zero.any()
        elif node.op_type in ("MaxPool", "Resize", "Concat"):
            assert not any(rounded)


def test_threads_do_not_change_a_byte(proto, demo, pixels):
    assert to_qdq(quantize_scaled(demo, pixels, threads=3).product).SerializeToString() == proto.SerializeToString()


def test_a_black_picture_gives_a_file_that_runs(demo, pixels):
    network = onnx_network(to_qdq(quantize_scaled(demo, [0 * pixels[0]], threads=1).product))
    assert all(np.isfinite(head).all() for head in network(pixels[0]))


@pytest.mark.parametrize("case", LAYER_CASES)
def test_every_kind_of_layer(case):
    model, pixels, _ = reference_case(case)
    pictures = [np.roll(pixels, 3 * shift, axis=(0, 1)) for shift in range(9)]
    network = onnx_network(to_qdq(quantize_scaled(model, pictures[1:], threads=1).product))
    assert head_snr(network, model, pictures[:1]) > 20
