"""Each stage of the engine against a slower, plainer way to the same answer."""

from dataclasses import replace

import numpy as np
import pytest

from edgekiln.model.activations import LINEAR
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Conv, Pads
from edgekiln.model.reference import run_model, trace_model
from edgekiln.quantize.gradients import backward
from edgekiln.quantize.noise import Noise, Term, high_power, vector_term
from edgekiln.quantize.regression import Observation, _factorise, fit
from edgekiln.quantize.rounding import snap
from edgekiln.quantize.statistics import Affine, OutputSample, collect_statistics
from edgekiln.quantize.ties import PINNED, channel_ties, rescale
from edgekiln.runtime.tasks.pictures import to_float
from tests.support.networks import LAYER_CASES, assert_heads_close, reference_case


@pytest.mark.parametrize("case", LAYER_CASES)
def test_rescaling_keeps_darknets_outputs(case):
    model, pixels, expected = reference_case(case)
    ties = channel_ties(model)
    gains = np.random.default_rng(0).uniform(0.3, 3, 10_000)
    gains[PINNED] = 1
    scaled, _ = rescale(model, collect_statistics(model, [pixels], 1), {name: gains[tie] for name, tie in ties.items()})
    assert_heads_close(run_model(scaled, to_float(pixels)[0]), expected)


@pytest.mark.parametrize("case", LAYER_CASES)
def test_gradients_match_finite_differences(case):
    model, pixels, _ = reference_case(case)
    image, random = to_float(pixels)[0].astype(np.float64), np.random.default_rng(0)
    raw = {INPUT: image}
    for index, node in enumerate(model.nodes):
        cut = replace(model, nodes=(*model.nodes[:index], replace(node, activation=LINEAR)))
        raw[node.name] = dict(trace_model(cut, image))[node.name]
    seeds = {name: random.normal(size=model.shapes[name]) for name in model.outputs}
    first = model.convs[0]
    nudge = 1e-7 * random.normal(size=len(first.bias))
    nudged = model.with_nodes(replace(node, bias=node.bias + nudge) if node is first else node for node in model.nodes)
    outputs = zip(model.outputs, run_model(nudged, image), run_model(model, image), strict=True)
    change = sum((seeds[name] * (after - before)).sum() for name, after, before in outputs)
    gradient = next(before for name, before, _ in backward(model, raw, seeds) if name == first.name)
    parts = gradient * nudge[:, None, None]
    assert parts.sum() == pytest.approx(change, abs=0.1 * np.linalg.norm(parts))


def test_the_slope_of_the_noise_estimate_matches_finite_differences():
    random = np.random.default_rng(0)
    rows, columns = np.array([[1, 2, 3]]), np.array([[4, 5]])
    matrix = rows, columns, random.random((1, 3)), random.random((1, 2)), high_power(random.random((1, 3, 2)))
    vector = vector_term("held", columns[0], random.random(2), high_power(random.random(2)))
    noise = Noise([Term("free", *matrix), Term(None, *matrix), vector], 6)
    logs, fixed = random.normal(0, 0.1, 6), {"held": 1.0}
    here = noise(logs, fixed)
    slopes = [(noise(logs + nudge, fixed).log_cost - here.log_cost) / 1e-7 for nudge in 1e-7 * np.eye(6)]
    np.testing.assert_allclose(here.slope, slopes, atol=1e-4)


def test_the_fit_finds_the_weights_and_feedback_beats_plain_rounding():
    random = np.random.default_rng(0)
    source = np.rint(20 * random.normal(size=(1, 60, 60)) + 3 * random.normal(size=(80, 60, 60))).astype(np.int8)
    weight = random.normal(size=(4, 80, 1, 1)).astype(np.float32)
    inputs = source.reshape(80, -1) / 16
    wanted = weight[:, :, 0, 0] @ inputs + 0.5
    sample = OutputSample(np.arange(3600), np.ones(3600, np.float32), wanted.astype(np.float32), np.ones(4, np.float32))
    start = Conv(name="conv", inputs=(INPUT,), weight=0.8 * weight, bias=np.zeros(4, np.float32), pads=Pads())
    fitted = fit(start, [Observation(source, sample)], 1 / 16, Affine(np.ones(4), np.zeros(4)), 1)

    def error(solution):
        conv = fitted.as_conv(solution)
        return np.mean((conv.weight[:, :, 0, 0] @ inputs + conv.bias[:, None] - wanted) ** 2)

    assert error(fitted.solution) < 1e-3 * wanted.var()
    assert error(fitted.round(1 / 8, 1 / 8)) < 0.2 * error(snap(fitted.solution, 1 / 8))


def test_the_ridge_grows_where_rounding_has_made_the_moments_indefinite():
    gram = np.array([[1, 1.005], [1.005, 1]], np.float32)
    factor, ridge = _factorise(gram, np.full(2, 1e-4, np.float32), np.arange(2))
    np.testing.assert_allclose(ridge, 0.01, rtol=1e-5)
    np.testing.assert_allclose(factor.T @ factor, gram + np.diag(ridge), rtol=1e-5)
