from dataclasses import replace

import numpy as np
import pytest

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.fix_writer import output_names, write_fixed
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.model.nodes import Add, Conv
from edgekiln.model.reference import run_model
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.runtime.tasks.pictures import to_float
from tests.support.calibration import scenes
from tests.support.dpu_kits import for_dpu


def with_heads(model, edit):
    """`edit` changes a copy of each head's weights and biases, which are given as anchors x fields x the rest."""

    def edited(conv):
        weight, bias = conv.weight.copy(), conv.bias.copy()
        edit(weight.reshape(3, 10, -1), bias.reshape(3, 10))
        return replace(conv, weight=weight, bias=bias)

    return model.with_nodes(edited(node) if node.name in model.outputs else node for node in model.nodes)


def at_objects(network, model, pictures):
    """What the network and the float model give for each anchor that sees an object, as two of fields x anchors."""

    def fields(outputs):
        return np.hstack([output.reshape(3, 10, -1).swapaxes(0, 1).reshape(10, -1) for output in outputs])

    found = np.hstack([fields(network(pixels)) for pixels in pictures])
    expected = np.hstack([fields(run_model(model, to_float(pixels)[0])) for pixels in pictures])
    return found[:, expected[4] > 0], expected[:, expected[4] > 0]


def rewrites(result):
    return {rewrite.name: rewrite for rewrite in result.product.rewrites}


@pytest.fixture(scope="module")
def model(demo):
    return for_dpu(demo)


@pytest.fixture(scope="module")
def split(model, pixels):
    return quantize_fixed(model, pixels, DPU_LIMITS, threads=1)


def test_a_split_head_gives_truer_sizes_from_the_written_file(split, model, pixels, unseen, tmp_path):
    whole = quantize_fixed(model, pixels, DPU_LIMITS, threads=1, split_heads=False)
    assert list(rewrites(whole)) == ["narrow_heads"]
    assert "compressed" not in rewrites(whole)["narrow_heads"].summary
    assert list(whole.product.fixed.model.by_name) == list(model.by_name)
    errors = []
    for result in (split, whole):
        write_fixed(result.product.fixed, tmp_path / "model.pb")
        fixed = read_fixed(tmp_path / "model.pb", model.spec)
        assert check_limits(fixed) == []
        found, expected = at_objects(fixed_network(fixed), model, unseen)
        errors.append(np.mean((found - expected)[2:4] ** 2))
    assert errors[0] < 0.6 * errors[1]


def test_the_sum_keeps_the_heads_name_and_its_cost_is_recorded(split, model):
    assert output_names(split.product.fixed) == [f"{name}/aquant" for name in model.outputs]
    assert {type(split.product.fixed.model.by_name[name]) for name in model.outputs} == {Add}
    rewrite = rewrites(split)["split_heads"]
    assert rewrite.nodes == tuple(model.outputs)
    assert rewrite.added_operations == 2 * 30 * (96 * 8 * 10 + 64 * 16 * 20)


def test_a_head_whose_weights_are_alike_stays_whole(model, pixels):
    def even(weight, bias):
        weight *= 0.02 / np.abs(weight).max(axis=2, keepdims=True)
        bias[:] = 0

    result = quantize_fixed(with_heads(model, even), pixels[:8], DPU_LIMITS, threads=1)
    assert "split_heads" not in rewrites(result)
    assert {type(result.product.fixed.model.by_name[name]) for name in model.outputs} == {Conv}


def test_objectness_beyond_the_range_keeps_its_order_and_the_rest_its_value(model):
    def bolder(weight, bias):
        weight[:, 4] *= 1.5
        bias[:, 4] *= 1.5

    # Few anchors of a picture have a middling objectness, so both the fit and the test need many pictures.
    bold, pixels, unseen = with_heads(model, bolder), scenes(model, 2, 100), scenes(model, 3, 40)
    result = quantize_fixed(bold, pixels, DPU_LIMITS, threads=1)
    assert "Objectness above 0.97 is compressed" in rewrites(result)["narrow_heads"].summary
    found, expected = (fields[4] for fields in at_objects(fixed_network(result.product.fixed), bold, unseen))
    assert abs(np.mean((found - expected)[expected < 3])) < 0.1
    beyond = expected > 4
    assert beyond.sum() > 50
    assert np.corrcoef(found[beyond], expected[beyond])[0, 1] > 0.8
    assert np.median(found[beyond]) > 3.5


def test_only_a_model_without_faint_boxes_trades_range_for_resolution(split, model, pixels):
    def timid(weight, bias):
        weight[:, 5:] *= 0.4
        bias[:, 5:] *= 0.4

    doubting = quantize_fixed(with_heads(model, timid), pixels, DPU_LIMITS, threads=1)
    blind = quantize_fixed(model, pixels[:1], DPU_LIMITS, threads=1)
    positions = [{each.product.fixed.fixes[name].output for name in model.outputs} for each in (split, doubting, blind)]
    assert positions == [{5}, {4}, {4}]
    assert ["narrow_heads" in rewrites(each) for each in (split, doubting, blind)] == [True, False, False]
    assert not rewrites(split)["narrow_heads"].exact
