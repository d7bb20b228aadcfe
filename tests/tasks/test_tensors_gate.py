"""The gates of `tensors`, on outputs with a known noise or a known fault."""

import numpy as np
import pytest

from edgekiln.runtime.arrays import sigmoid
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead
from edgekiln.tasks.gates import TOLERANCES
from edgekiln.tasks.tensors.objective import make_objective
from edgekiln.tasks.tensors.parity import parity_error

COUNT = 24
HEAT = TensorHead("heat", "heat", (1, 4, 48, 48))
TABLE = TensorHead("rows", "rows", (1, 60, 6), ranked=True)


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def heatmaps(error=0.0, seed=0):
    """One narrow peak a channel. The error is in the logits."""
    places = np.random.default_rng(100).integers(4, 44, (2, COUNT, 4, 1, 1))
    rows, columns = np.indices((48, 48))
    logits = np.maximum(2 - ((rows - places[0]) ** 2 + (columns - places[1]) ** 2) / 2, -9)
    return sigmoid(logits + error * noise(seed, *logits.shape))


def tables(error=0.0):
    """The best 60 of 200 boxes, whose scores are close."""
    random = np.random.default_rng(7)
    boxes = random.uniform(size=(COUNT, 200, 6)) * random.uniform(0.3, 1, (COUNT, 1, 6))
    boxes = (boxes * (1 + error * noise(1, *boxes.shape))).clip(0, 1) * [640, 640, 640, 640, 1, 80]
    return np.take_along_axis(boxes, np.argsort(-boxes[:, :, 4:5], axis=1), axis=1)[:, :60]


def parity(head, found, expected, precision):
    spec = Spec(16, 16, 3, (), (head,))
    return parity_error([found], spec, [expected], spec, precision)


@pytest.mark.parametrize("shape", [(1, 4, 48, 48), (1, 48, 48, 4), (1, 256), (1, 7, 500), (1, 5000)])
@pytest.mark.parametrize("error", [0.1, 0.4])
def test_agreement_is_what_the_whole_tensors_give(assess, shape, error):
    original = 3 + noise(0, COUNT, *shape)
    shipped = original + error * noise(1, COUNT, *shape)
    lost = 200 * ((shipped - original) ** 2).mean() / original.var(axis=0).mean()
    result = assess([TensorHead("y", "y", shape)], original, shipped)
    assert 100 - result.accuracy["agreement"] == pytest.approx(lost, rel=0.12)
    assert result.gate.state == ("passed" if error < 0.3 else "failed")


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_heatmap_passes(assess, seed):
    original, shipped = heatmaps(), heatmaps(0.3, seed)
    assert assess([HEAT], original[:, None], shipped[:, None]).gate.state == "passed"
    assert max(parity(HEAT, *pair, "int8") for pair in zip(shipped, original, strict=True)) < TOLERANCES["int8"]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda maps: 0 * maps, id="dead"),
        pytest.param(lambda maps: 0 * maps + maps.mean(axis=0), id="average"),
        pytest.param(lambda maps: np.roll(maps, 2, axis=3), id="shifted"),
        pytest.param(lambda maps: maps[:, [1, 0, 2, 3]], id="swapped"),
        pytest.param(lambda maps: maps / 2, id="halved"),
        pytest.param(lambda maps: np.where(maps > 0.8, np.nan, maps), id="nan"),
    ],
)
def test_a_broken_heatmap_fails(assess, fault):
    original = heatmaps()
    assert assess([HEAT], original[:, None], fault(original)[:, None]).gate.state == "failed"
    assert not parity(HEAT, fault(original)[0], original[0], "fp16") <= TOLERANCES["fp16"]


def test_one_dead_channel_of_many_fails(assess):
    original = noise(0, COUNT, 1, 40, 8, 8)
    shipped = original * (np.arange(40) != 7)[:, None, None]
    result = assess([TensorHead("y", "y", (1, 40, 8, 8))], original, shipped)
    assert result.accuracy["agreement"] > 90
    assert result.gate.state == "failed" and "channel 7 has collapsed" in result.gate.summary


def test_coordinates_do_not_drown_scores(assess):
    original = np.random.default_rng(0).uniform(size=(COUNT, 1, 5, 300)) * np.array([[640]] * 4 + [[1]])
    shipped = original * np.array([[1]] * 4 + [[0.5]])
    assert assess([TensorHead("y", "y", (1, 5, 300))], original, shipped).gate.state == "failed"


def test_the_worst_output_decides(assess):
    heads, vectors = [HEAT, TensorHead("y", "embedding", (1, 64))], noise(0, COUNT, 64)
    result = assess(heads, list(zip(heatmaps(), vectors, strict=True)), list(zip(heatmaps(), -vectors, strict=True)))
    assert result.gate.state == "failed"
    assert "'embedding' has 0.0, 'heat' has 100.0" in result.gate.summary


@pytest.mark.parametrize(("share", "state"), [(0.02, "passed"), (0.3, "failed")])
def test_categories_are_equally_far_apart(assess, share, state):
    random = np.random.default_rng(0)
    original = random.integers(0, 100, (COUNT, 1, 32, 32))
    shipped = original + (random.uniform(size=original.shape) < share)
    result = assess([TensorHead("y", "y", (1, 32, 32), "int64")], original, shipped)
    assert result.gate.state == state
    assert 100 - result.accuracy["agreement"] == pytest.approx(200 * share, rel=0.2)


def test_ranked_rows_may_change_places_but_not_values(assess):
    original, shipped = tables(), tables(0.002)
    assert np.abs(shipped - original).max() > 100
    assert assess([TABLE], original[:, None], shipped[:, None]).accuracy["agreement"] > 95
    assert max(parity(TABLE, *pair, "fp16") for pair in zip(shipped, original, strict=True)) < TOLERANCES["fp16"]
    for broken in (original[::-1], original[:, :, [1, 0, 2, 3, 4, 5]], 0 * original):
        assert assess([TABLE], original[:, None], broken[:, None]).gate.state == "failed"
        assert parity(TABLE, broken[0], original[0], "fp16") > TOLERANCES["fp16"]


def test_a_float_model_that_ignores_its_input_fails(assess):
    same = np.repeat(heatmaps()[:1, None], COUNT, axis=0)
    assert "gives the same outputs for all 24 pictures" in assess([HEAT], same, same).gate.summary


def test_a_stated_max_loss_is_applied(assess):
    original, shipped = heatmaps()[:, None], heatmaps(0.3)[:, None]
    gate = assess([HEAT], original, shipped, max_loss=0.5, states_max_loss=True).gate
    assert gate.state == "failed" and "over the max_loss of 0.5" in gate.summary


@pytest.mark.parametrize("key", ["max_ap_loss", "min_ap50"])
def test_a_limit_on_boxes_fails_by_name(assess, key):
    gate = assess([HEAT], heatmaps()[:, None], heatmaps()[:, None], **{key: 5}).gate
    assert gate.state == "failed" and f"`evaluation.{key}` is a limit on the AP of boxes" in gate.summary


def test_the_quantizer_is_told_to_keep_the_peaks_of_logits():
    objective, scores = make_objective(Spec(16, 16, 3, (), (HEAT,))), heatmaps()[0]
    (costs,) = objective.error_costs([np.log(scores / (1 - scores))])
    assert costs[scores > 0.1].sum() > costs[scores <= 0.1].sum() / 2
    assert np.ptp(objective.error_costs([noise(0, 4, 48, 48)])[0]) == 0
