"""Average pools, products, transposed convolutions, shuffles and sigmoids, from the float model to a board."""

import functools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.fix_writer import output_names, write_fixed
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.devices.vitis.support import check_kinds
from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.protos import read_graphdef
from edgekiln.formats.onnx.fixed import reference_network
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import LOGISTIC, TANH
from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.nodes import GlobalAvgPool
from edgekiln.quantize.pipeline import quantize_fixed
from tests.devices.vitis import layer_cases
from tests.devices.vitis.layer_cases import CASES, EXACT
from tests.support import dpu_kits, vitis
from tests.support.calibration import scenes
from tests.support.dpu_models import B512, ISA0, STOCK
from tests.support.foreign_models import conv, maps_model, pixels_for
from tests.support.tensorflow import run_script, tensorflow_1_15

# What AMD's front end is known to translate rightly, and its DPU to run.
ACCEPTED = {
    *("Placeholder", "Const", "FixNeuron", "Pad", "Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "BiasAdd"),
    *("Relu", "Relu6", "LeakyRelu", "Add", "AddV2", "Mul", "ConcatV2", "MaxPool", "ResizeNearestNeighbor"),
}


def prepared(model, dpu=STOCK):
    check_kinds(model)
    return prepare(model, dpu, replace_mish="hard_swish")


def largest_change(model, original):
    found, expected = (onnx_network(to_onnx(each))(pixels_for(original)) for each in (model, original))
    return max(np.abs(ours - theirs).max() for ours, theirs in zip(found, expected, strict=True))


@functools.cache
def quantized(case):
    model, _ = prepared(case())
    return quantize_fixed(model, scenes(model, 1, 24), DPU_LIMITS, "hard_swish", threads=1).product.fixed


@pytest.mark.parametrize("case", EXACT)
def test_the_rewrites_keep_the_outputs(case):
    model, rewrites = prepared(case())
    assert rewrites and all(each.exact for each in rewrites)
    assert largest_change(model, case()) < 1e-4


def test_a_transposed_convolution_and_a_sliced_pool_cost_what_they_did():
    original = maps_model(layer_cases.transposed("up", (2, 2)))
    assert prepared(original)[0].operations == original.operations
    assert {each.name: each.added_operations for each in prepared(layer_cases.averages())[1]}["remove_slices"] == 0


def test_shuffles_leave_no_convolution_behind():
    original = layer_cases.shuffles()
    learned = [each for each in original.convs if each.bias.any()]
    assert prepared(original)[0].parameters == sum(each.weight.size + each.bias.size for each in learned)


@pytest.mark.parametrize(
    ("channels", "size", "dpu"), [(2048, (14, 14), B512), (3, (600, 2), STOCK), (8, (34, 90), ISA0)]
)
def test_a_mean_of_any_map_fits(channels, size, dpu):
    draft = maps_model(conv("wide", "stem", 4, channels), GlobalAvgPool(name="mean", inputs=("wide",)))
    original = replace(draft, spec=draft.spec._replace(width=size[0], height=size[1]))
    assert largest_change(prepared(original, dpu)[0], original) < 1e-4


@pytest.mark.parametrize(("activation", "tolerance"), [(LOGISTIC, 0.008), (TANH, 0.016)])
def test_a_sigmoid_is_approximated_over_its_whole_range_and_that_is_said(activation, tolerance):
    original = maps_model(replace(conv("out", "stem", 4, 200, activation), bias=np.linspace(-12, 12, 200, dtype="f")))
    model, (rewrite,) = prepared(original)
    assert not rewrite.exact and 0.001 < largest_change(model, original) < tolerance


@pytest.mark.parametrize("case", CASES)
def test_the_file_has_accepted_ops_keeps_the_limits_and_follows_the_float_model(case, tmp_path):
    fixed, original = quantized(case), case()
    write_fixed(fixed, tmp_path / "graph.pb")
    assert {op.op for op in read_graphdef(tmp_path / "graph.pb").node} <= ACCEPTED
    back = read_fixed(tmp_path / "graph.pb", fixed.model.spec)
    assert check_limits(back) == []
    pictures = scenes(original, 2, 8)
    networks = fixed_network(back), reference_network(fixed), onnx_network(to_onnx(original))
    for found, written, expected in zip(*(zip(*map(each, pictures), strict=True) for each in networks), strict=True):
        np.testing.assert_array_equal(found, written)
        assert np.std(np.subtract(found, expected)) < 0.1 * np.std(expected)


@pytest.mark.slow
def test_tensorflow_computes_what_the_simulator_does(tmp_path):
    expected = {}
    for case in CASES:
        fixed, folder = quantized(case), tmp_path / case.__name__
        folder.mkdir()
        write_fixed(fixed, folder / "graph.pb")
        (folder / "outputs.json").write_text(json.dumps(output_names(fixed)))
        np.save(folder / "pixels.npy", pixels_for(fixed.model))
        expected[folder] = reference_network(fixed, truncate=False)(pixels_for(fixed.model))
    run_script(tensorflow_1_15(), Path(__file__).with_name("run_in_tensorflow.py"), *expected)
    for folder, outputs in expected.items():
        with np.load(folder / "found.npz") as found:
            for theirs, ours in zip(found.values(), outputs, strict=True):
                np.testing.assert_array_equal(theirs, ours, folder.name)


@pytest.mark.parametrize("case", [layer_cases.sigmoids, layer_cases.classifier])
def test_a_kit_compiles_and_passes_its_selftest(case, tmp_path):
    write_fixed(quantized(case), tmp_path / "graph.pb")
    picture = dpu_kits.demo_pictures(1)[0]
    kit = dpu_kits.make_kit(tmp_path / "kit", tmp_path / "graph.pb", quantized(case).model.spec, picture)
    assert (kit / "shapes.prototxt").exists() == (case is layer_cases.classifier) and not (kit / "smartcam").exists()
    assert dpu_kits.compile_kit(kit).returncode == 0
    result = dpu_kits.run(kit / "selftest", env=vitis.board_environment(tmp_path / "board"))
    assert result.returncode == 0 and "0 of " in result.stdout, result.stdout + result.stderr


def test_the_limit_checker_knows_products_and_hard_sigmoids():
    fixed = quantized(layer_cases.products)
    changes = {"excited": Fix(20), "gate": replace(fixed.fixes["gate"], output=6, gate=6)}
    faults = "\n".join(check_limits(FixedModel(fixed.model, fixed.fixes | changes)))
    assert "excited: shift_write is -" in faults and "gate: the position of the hard sigmoid is 6" in faults


def test_an_old_dpu_has_no_products():
    with pytest.raises(KilnError, match=r"(?s)excited.*cannot multiply.*`device: onnx`"):
        prepared(layer_cases.products(), ISA0)
