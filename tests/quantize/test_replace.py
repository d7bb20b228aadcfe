from dataclasses import replace

import numpy as np
import pytest

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prepare import rewrite_exactly
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import HARD_SWISH, LEAKY, MISH, RELU
from edgekiln.model.nodes import Add
from edgekiln.quantize.activations.curves import Form, fit_curve, histogram
from edgekiln.quantize.activations.replace import replaceable, substitutes
from edgekiln.quantize.activations.swap import Swap
from edgekiln.quantize.fixed_point import fixed_rounding
from edgekiln.quantize.pipeline import quantize_fixed, replace_activations
from edgekiln.quantize.statistics import OutputSample, collect_statistics
from edgekiln.sources.darknet.read import read_model
from tests.support import needs
from tests.support.calibration import NARROW_FLOOR, head_snr, scenes
from tests.support.networks import reference_case


def twin(name):
    stem = needs.ROOT / "tests/models" / name
    model = read_model(stem.with_suffix(".cfg"), stem.with_suffix(".weights"))
    return rewrite_exactly(model, Dpu.from_fingerprint(stock_fingerprint("kv260")), replace_mish="hard_swish")[0]


def float_snr(changed, model, pictures):
    return head_snr(onnx_network(to_onnx(changed)), model, pictures)


def plain_swap(model, new):
    old = replaceable(model)
    return model.with_nodes(replace(node, activation=new) if node in old else node for node in model.nodes)


def test_the_fitted_curve_is_as_close_as_the_known_best():
    # For N(0, 4), 0.683 hswish(1.40 x + 0.32) - 0.10 is 0.042 from Mish.
    values = np.random.default_rng(0).normal(0, 2, (1, 20_000))
    shares = histogram([OutputSample(np.arange(20_000), np.ones(20_000), values, np.ones(1))])
    curve = fit_curve(MISH, HARD_SWISH, shares, Form((0.683,), (1 / 0.683,)), np.zeros(1))
    fitted = 0.683 * HARD_SWISH(curve.inner * values + curve.shift) + curve.offset
    assert np.sqrt(np.mean((fitted - MISH(values)) ** 2)) < 0.044


@pytest.mark.parametrize(
    ("name", "substitute", "new"),
    [
        ("shapes-mish", "hard_swish", HARD_SWISH),
        ("shapes-swish", "leaky", LEAKY),
        ("shapes-csp", "hard_swish", HARD_SWISH),
    ],
)
def test_the_refit_and_its_int8_form_beat_a_plain_swap(name, substitute, new):
    model = twin(name)
    unseen = scenes(model, 3, 10)
    result = quantize_fixed(model, scenes(model, 2, 24), DPU_LIMITS, substitute, threads=1)
    replacement = result.replacement
    assert not replacement.rewrite.exact
    assert replacement.rewrite.nodes == tuple(conv.name for conv in replaceable(model))
    assert {replacement.model.by_name[node].activation for node in replacement.rewrite.nodes} == {new}
    assert check_limits(result.product.fixed) == []
    plain = float_snr(plain_swap(model, new), model, unseen)
    assert float_snr(replacement.model, model, unseen) > plain + 5
    networks = fixed_network(result.product.fixed), onnx_network(to_onnx(plain_swap(model, new)))
    fixed, plain = (head_snr(network, model, unseen, NARROW_FLOOR) for network in networks)
    assert fixed > plain + 3


def test_gains_and_offsets_fold_through_adds_and_concats_before_any_refit():
    model = twin("shapes-csp")
    pictures = scenes(model, 2, 8)
    stats = collect_statistics(model, pictures, 1)
    swap = Swap(model, stats, substitutes(model, "hard_swish"), fixed_rounding(model), 1)
    swapped, _ = swap.apply(swap.choose(float("inf")))
    assert float_snr(swapped, model, pictures) > float_snr(plain_swap(model, HARD_SWISH), model, pictures) + 8


def test_each_entry_gives_one_float_model_for_any_thread_count(pixels):
    model = twin("shapes-mish")

    def both(threads):
        alone = replace_activations(model, pixels[:6], threads=threads)
        together = quantize_fixed(model, pixels[:6], DPU_LIMITS, "hard_swish", threads=threads).replacement
        return [to_onnx(each.model).SerializeToString() for each in (alone, together)]

    assert both(1) == both(3)


def test_a_large_model_before_rounding_stands_for_the_float_refit(monkeypatch):
    monkeypatch.setattr("edgekiln.quantize.pipeline.is_large", lambda model: True)
    model = twin("shapes-csp")
    pictures, unseen = scenes(model, 2, 24), scenes(model, 3, 10)
    result = quantize_fixed(model, pictures, DPU_LIMITS, "hard_swish", threads=1)
    replacement = result.replacement
    networks = [
        onnx_network(to_onnx(each.model)) for each in (replace_activations(model, pictures, threads=1), replacement)
    ]
    refitted, unrounded, fixed = (
        head_snr(network, model, unseen, NARROW_FLOOR) for network in (*networks, fixed_network(result.product.fixed))
    )
    assert fixed < unrounded > refitted - 2


@pytest.mark.parametrize("substitute", ["hard_swish", "leaky"])
def test_a_black_picture_gives_a_legal_graph(pixels, substitute):
    result = quantize_fixed(twin("shapes-mish"), [0 * pixels[0]], DPU_LIMITS, substitute, threads=1)
    replacement = result.replacement
    assert check_limits(result.product.fixed) == []
    assert all(np.isfinite(conv.weight).all() for conv in replacement.model.convs + result.product.fixed.model.convs)


def test_a_depthwise_layer_gets_relu_in_place_of_leaky():
    model, pixels, _ = reference_case("layers/conv-depthwise")
    depthwise = next(conv for conv in model.convs if conv.depthwise)
    model = model.with_nodes(replace(node, activation=MISH) if node is depthwise else node for node in model.nodes)
    assert replace_activations(model, [pixels], "leaky", threads=1).model.by_name[depthwise.name].activation == RELU


def test_mish_after_an_add_is_refused_by_line(demo):
    model = demo.with_nodes(replace(node, activation=MISH) if isinstance(node, Add) else node for node in demo.nodes)
    with pytest.raises(KilnError, match=r"line \d+: mish can only be replaced after a convolution"):
        replaceable(model)
