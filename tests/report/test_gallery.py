import base64
import math

import cv2
import numpy as np
import pytest

from edgekiln.datasets.dataset import Sample
from edgekiln.report.layer_plot import plot_layers
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.tasks.detection.differences import compare_boxes
from edgekiln.tasks.detection.gallery import choose_pairs


def box(score=0.9, left=40.0, class_id=0, width=40.0):
    return Detection(class_id, score, (left, 40.0, width, 40.0))


def gallery(original, shipped, shape=(128, 160, 3)):
    data = cv2.imencode(".png", np.full(shape, 128, np.uint8))[1].tobytes()
    samples = [Sample(str(index), "", None, lambda: data) for index in range(len(original))]
    return choose_pairs(samples, original, shipped, ["cat", "dog"])


def pixels(jpeg):
    return cv2.imdecode(np.frombuffer(base64.b64decode(jpeg.address.partition(",")[2]), np.uint8), cv2.IMREAD_COLOR)


def test_a_moved_box_matches():
    found = compare_boxes([box(0.9)], [box(0.7, left=50)])
    assert (found.lost, found.added, found.matched) == ([], [], 1)
    assert (found.least_overlap, found.score_shift) == pytest.approx((30 / 50, 0.2))


@pytest.mark.parametrize("other", [box(class_id=1), box(left=60)])
def test_another_class_or_place_is_lost_and_added(other):
    found = compare_boxes([box()], [other])
    assert (found.lost, found.added, found.matched) == ([(box(), 0)], [(other, 0)], 0)


def test_a_box_matches_only_once():
    found = compare_boxes([box(0.9), box(0.8, left=45)], [box(0.9)])
    assert (found.lost, found.matched) == ([(box(0.8, left=45), 0)], 1)


def test_the_worst_come_first_and_the_rest_in_order():
    original = [[], [box()], [box()], [box(0.26)], [box()], [box()], [box()]]
    shipped = [[], [box()], [box(left=45)], [box(0.24)], [], [box()], [box(left=42)]]
    chosen = gallery(original, shipped)
    assert [pair.name for pair in chosen.worst] == ["4", "3", "2"]
    assert [pair.name for pair in chosen.ordinary] == ["1", "5", "6"]
    assert chosen.differing == 2
    assert chosen.worst[1].difference.lost[0].other_score == 0.24


def test_rounding_noise_is_no_disagreement():
    assert gallery([[box(0.9)]], [[box(0.9001, left=40.001)]]).worst == []


def test_a_lost_box_is_drawn_on_one_side_and_ringed_on_the_other():
    (pair,) = gallery([[box()]], [[]]).worst
    before, after = pixels(pair.original).astype(int), pixels(pair.shipped).astype(int)
    edge, ring = (315, 160), (240, 152)  # the picture is enlarged four times
    assert np.ptp(before[edge]) > 60 > np.ptp(after[edge])
    assert after[ring][2] - after[ring][1] > 80 > before[ring][2] - before[ring][1]


@pytest.mark.parametrize("width", [0.0, 1e30, math.inf, math.nan])
@pytest.mark.parametrize("shape", [(128, 160, 3), (1, 3000, 3)])
def test_a_broken_model_still_gets_its_pictures(width, shape):
    (pair,) = gallery([[box()]], [[box(width=width)]], shape).worst
    assert len(pair.difference.lost) == 1
    assert pixels(pair.shipped).shape == (pair.shipped.height, 640, 3)


@pytest.mark.parametrize(("snr", "share"), [(300.0, 0.0), (-300.0, 1.0), (30.0, 0.3)])
def test_extreme_layers_stay_inside_the_plot(snr, share):
    plot = plot_layers([{"name": "only", "snr_db": snr, "own_snr_db": snr, "share": share}])
    (column,) = plot.columns
    assert all(0 <= place <= 100 for place in (column.share, column.own, column.total))
    assert len(plot.worst) == bool(share)


def test_marks_lie_on_their_ticks():
    plot = plot_layers(
        [
            {"name": "a", "snr_db": 30, "own_snr_db": 43, "share": 0.25},
            {"name": "b", "snr_db": 21, "own_snr_db": 40, "share": 0.75},
        ]
    )
    first, second = plot.columns
    assert (first.share, second.share) == (plot.share_ticks[25], plot.share_ticks[75])
    assert (first.total, second.own) == (plot.decibel_ticks[30], plot.decibel_ticks[40])
    assert second.share < first.share < plot.share_ticks[0] == 100
