"""Each rewrite keeps the heads, makes the model fit, and is left out where the DPU does not need it."""

import random

import numpy as np
import pytest

from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.devices.vitis.prepare import rewrite_exactly
from edgekiln.model.activations import MISH
from edgekiln.model.nodes import Concat, Conv, MaxPool
from edgekiln.model.reference import trace_model
from tests.support.dpu_models import (
    B512,
    DEPTHWISE_LEAKY,
    HEAD,
    ISA0,
    ISA0_MIN,
    NO_LEAKY,
    STOCK,
    assert_same_heads,
    cfg,
    conv,
    section,
    yolo,
)
from tests.support.networks import model_from_text

HALF = section("route", layers=-1, groups=2, group_id=1)
POOL = section("maxpool", size=2, stride=2)
DEPTHWISE = conv(groups=8)


@pytest.fixture
def rewrite(tmp_path):
    def run(text, dpu=STOCK, replace_mish=None):
        original = model_from_text(text, tmp_path)
        model, rewrites = rewrite_exactly(original, dpu, replace_mish=replace_mish)
        assert_same_heads(model, original)
        DpuFit(dpu, replace_mish).check(model)
        assert len(model.by_name) == len(model.nodes) and all(node.line for node in model.nodes)
        assert all(isinstance(model.by_name[name], Conv) and not model.readers[name] for name in model.outputs)
        assert all(each.exact and each.nodes for each in rewrites)
        assert sum(each.added_operations for each in rewrites) == model.operations - original.operations
        return model, {each.name: each.added_operations for each in rewrites}

    return run


def test_slicing_a_convolution_is_free(rewrite):
    model, costs = rewrite(cfg(conv(), HALF, conv(), section("route", layers="-3,-1")))
    assert costs == {"remove_slices": 0}
    assert [node.inputs for node in model.nodes if isinstance(node, Concat)] == [
        ("layer000_0to4", "layer000_4to8", "layer002")
    ]


def test_slicing_a_concat_picks_its_inputs(rewrite):
    joined = [conv(4), conv(12), section("route", layers="-1,-2")]
    assert rewrite(cfg(*joined, HALF))[1]["remove_slices"] < 0  # the unread filters are gone


def test_other_slices_take_the_cheaper_of_wider_readers_and_a_one_hot_convolution(rewrite):
    cells = 6 * 6
    assert rewrite(cfg(conv(), POOL, HALF, conv(2, 1)))[1] == {"remove_slices": 2 * cells * 2 * 4}
    assert rewrite(cfg(conv(), POOL, HALF, conv(8, 3)))[1] == {"remove_slices": 2 * cells * 4 * 8}
    assert rewrite(cfg(conv(), POOL, HALF, POOL))[1] == {"remove_slices": 2 * cells * 4 * 8}


def test_narrow_groups_become_one_dense_convolution(rewrite):
    model, costs = rewrite(cfg(conv(), conv(groups=2)))
    assert list(costs) == ["ungroup"] and model.by_name["layer001"].weight.shape == (8, 8, 3, 3)


def test_wide_groups_run_side_by_side_for_free(rewrite):
    assert rewrite(cfg(conv(96, 1), conv(48, groups=3)))[1] == {"ungroup": 0}
    model, _ = rewrite(cfg(conv(80, 1), conv(40, groups=20)))
    assert [node.weight.shape[:2] for node in model.convs if "group" in node.name] == [(16, 32), (16, 32), (8, 16)]


def test_a_channel_multiplier_repeats_the_input(rewrite):
    assert rewrite(cfg(conv(), conv(24, 3, "relu", groups=8)))[1] == {"ungroup": 2 * 144 * 8 * 24}


@pytest.mark.parametrize(("options", "dpu"), [({"stride_x": 2}, STOCK), ({}, ISA0_MIN)])
def test_depthwise_becomes_dense_where_it_cannot_run(rewrite, options, dpu):
    assert list(rewrite(cfg(conv(activation="relu"), conv(8, 3, "relu", groups=8, **options)), dpu)[1]) == ["ungroup"]


def test_leaky_after_depthwise_is_absorbed_by_dense_readers(rewrite):
    model, costs = rewrite(cfg(conv(), DEPTHWISE, conv(4)))
    assert costs == {"rebuild_activations": 2 * 144 * (8 * 9 + 8 * 4 * 9)}
    assert [node.activation.kind for node in model.convs if node.depthwise] == ["relu", "relu"]


def test_leaky_after_depthwise_is_carried_for_other_readers(rewrite):
    assert rewrite(cfg(conv(), DEPTHWISE, POOL))[1] == {"rebuild_activations": 2 * 144 * 8 * 8}


def test_readers_are_not_widened_beyond_the_dpu(rewrite):
    model, _ = rewrite(cfg(conv(1100, 1), conv(1100, groups=1100), size=2), B512)
    assert "layer001_linear" in model.by_name


@pytest.mark.parametrize("after", [conv(), POOL])
def test_other_slopes_and_dpus_without_leaky(rewrite, after):
    assert list(rewrite(cfg(conv(activation="relie"), after))[1]) == ["rebuild_activations"]
    assert list(rewrite(cfg(conv(), after), NO_LEAKY)[1]) == ["rebuild_activations"]


@pytest.mark.parametrize("activation", ["leaky", "relu6", "relie", "mish"])
def test_a_sum_hands_its_activation_to_a_convolution(rewrite, activation):
    text = cfg(conv(), conv(), section("shortcut", **{"from": -2}, activation=activation))
    assert "move_activations" in rewrite(text, replace_mish="hard_swish")[1]


def test_a_lone_activation_joins_the_convolution_before_it_if_it_can(rewrite):
    alone = section("activation", activation="relu")
    assert rewrite(cfg(conv(activation="linear"), alone))[1] == {"move_activations": 0}
    shared = cfg(conv(activation="linear"), alone, section("route", layers="-1,-2"))
    assert rewrite(shared)[1] == {"move_activations": 2 * 144 * 8}


def test_mish_is_treated_as_what_it_will_become(rewrite):
    text = cfg(conv(), conv(8, 3, "mish", groups=8))
    assert rewrite(text, replace_mish="hard_swish")[1] == {}
    model, _ = rewrite(text, replace_mish="leaky")
    assert [node.groups for node in model.convs if node.activation == MISH] == [1]


@pytest.mark.parametrize(
    ("size", "stride", "dpu", "chain"),
    [
        (9, 1, ISA0, [7, 3]),
        (13, 1, ISA0, [7, 7]),
        (16, 1, ISA0, [7, 7, 4]),
        (35, 1, STOCK, [31, 5]),
        (3, 2, STOCK, [3, 1]),
    ],
)
def test_pools_become_chains(rewrite, size, stride, dpu, chain):
    model, costs = rewrite(cfg(conv(activation="linear"), section("maxpool", size=size, stride=stride), size=40), dpu)
    assert costs == {"cascade_pools": 0}
    assert [node.size for node in model.nodes if isinstance(node, MaxPool)] == chain


@pytest.mark.parametrize(
    "layer", [conv(dilation=2, stride=2), conv(8, 3, "relu", groups=8, dilation=3), conv(8, 1, pad=0, padding=2)]
)
def test_kernels_are_filled_with_zeros(rewrite, layer):
    assert list(rewrite(cfg(conv(), layer))[1]) == ["fill_kernels"]


def test_a_head_that_is_read_on_gets_its_own_convolution(rewrite):
    model, costs = rewrite(cfg(conv(), HEAD, section("route", layers=-2), conv()))
    assert list(costs) == ["separate_heads"] and model.outputs[0] == "layer001_head"


@pytest.mark.parametrize("layers", [[conv(6), POOL], [conv(12), HALF]])
def test_every_head_becomes_a_convolution_of_its_own(rewrite, layers):
    assert "separate_heads" in rewrite(cfg(*layers, head=yolo()))[1]


def test_the_picture_and_repeats_are_copied_into_a_concat(rewrite):
    model, _ = rewrite(cfg(POOL, conv(), section("route", layers="-1,-2,-1")))
    assert model.by_name["layer002"].inputs == ("layer001", "layer002_copy1", "layer002_copy2")


def test_a_tensor_that_is_added_to_itself_is_copied(rewrite):
    assert list(rewrite(cfg(conv(), section("shortcut", **{"from": -1})))[1]) == ["untie"]


@pytest.mark.parametrize(
    ("layers", "dpu"),
    [
        ([conv(), DEPTHWISE], DEPTHWISE_LEAKY),
        ([conv(), section("maxpool", size=13, stride=1)], STOCK),
        ([conv(), conv(dilation=2)], STOCK),
        ([POOL, conv(), conv(), section("shortcut", **{"from": -2}, activation="relu")], STOCK),
    ],
)
def test_nothing_is_rewritten_without_need(rewrite, layers, dpu):
    assert rewrite(cfg(*layers), dpu)[1] == {}


def random_layer(draw, earlier):
    """A layer that keeps the map's size and leaves a multiple of 4 channels, with a convolution after it if need be."""
    activation, back = draw.choice(["leaky", "relu", "linear", "relie", "relu6"]), -draw.randint(1, earlier)
    return draw.choice(
        [
            [conv(draw.choice([8, 16, 72]), draw.choice([1, 3]), activation, groups=draw.choice([1, 2, 4]))],
            [conv(8, 1, activation), conv(draw.choice([8, 16]), 3, activation, groups=8, dilation=draw.choice([1, 2]))],
            [section("route", layers=f"-1,{back}")],
            [section("route", layers=f"{back},{back}", groups=2, group_id=draw.randint(0, 1))],
            [section("shortcut", **{"from": back}, activation=activation)],
            [section("activation", activation=activation)],
            [section("maxpool", size=draw.choice([2, 9]), stride=1)],
        ]
    )


@pytest.mark.parametrize("dpu", [STOCK, B512, NO_LEAKY, ISA0, ISA0_MIN], ids=str)
def test_rewrites_combine_and_surviving_names_keep_their_values(rewrite, tmp_path, dpu):
    image = np.random.default_rng(0).random((3, 12, 12), np.float32)
    for seed in range(40):
        draw, layers = random.Random(seed), [conv(16)]
        while len(layers) < 9:
            layers += random_layer(draw, len(layers))
        model, _ = rewrite(cfg(*layers), dpu)
        expected = dict(trace_model(model_from_text(cfg(*layers), tmp_path), image))
        for name, values in trace_model(model, image):
            if name in expected:
                np.testing.assert_allclose(values, expected[name], atol=1e-4)
