"""AP on resampled pictures against pycocotools, and the intervals against repeated experiments."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgekiln.datasets.labels import Truth
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.tasks.bootstrap import interval, pictures_to_settle, resample_weights
from edgekiln.tasks.detection.bootstrap import class_mean, resample
from edgekiln.tasks.detection.matching import match
from edgekiln.tasks.detection.score_error import score_error


def scenes(seed, count, classes=4):
    """Objects, some of them crowds, and a detector that misses some, moves some and adds some."""
    random, truths, detections = np.random.default_rng(seed), [], []
    for _ in range(count):
        boxes = random.uniform([0, 0, 20, 20], [80, 80, 60, 60], (random.integers(5), 4))
        truths.append([Truth(int(random.integers(classes)), tuple(box), random.random() < 0.1) for box in boxes])
        seen = [each for each in truths[-1] for _ in range(random.integers(3))]
        found = [Detection(each.class_id, random.random(), tuple(each.box + random.normal(0, 3, 4))) for each in seen]
        found += [Detection(int(random.integers(classes)), random.random() / 2, (30, 30, 20, 20))]
        detections.append(sorted(found, key=lambda each: -each.score))
    return truths, detections


def by_pycocotools(truths, detections):
    truth = COCO()
    rows = [(image, each) for image, objects in enumerate(truths) for each in objects]
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": class_id} for class_id in range(4)],
        "annotations": [
            {"id": number, "image_id": image, "category_id": class_id, "bbox": box, "iscrowd": crowd, "area": 1}
            for number, (image, (class_id, box, crowd)) in enumerate(rows, 1)
        ],
    }
    truth.createIndex()
    for annotation in truth.dataset["annotations"]:
        annotation["bbox"] = list(annotation["bbox"])
    results = [
        {"image_id": image, "category_id": class_id, "score": score, "bbox": list(box)}
        for image, found in enumerate(detections)
        for class_id, score, box in found
    ]
    scorer = COCOeval(truth, truth.loadRes(results), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    return 100 * scorer.stats[1], 100 * scorer.stats[0]


@pytest.mark.parametrize(("seed", "count"), [(0, 4), (1, 10), (2, 40)])
def test_each_resample_scores_as_pycocotools_scores_those_pictures(seed, count):
    truths, detections = scenes(seed, count)
    weights = resample_weights(count, 6)
    ap50, ap = map(class_mean, resample(match(truths, detections), weights))
    for sample, counts in enumerate(weights.T.astype(int)):
        drawn = np.repeat(range(count), counts)
        expected = by_pycocotools([truths[index] for index in drawn], [detections[index] for index in drawn])
        assert (ap50[sample], ap[sample]) == pytest.approx(expected, abs=1e-3)


def test_an_interval_holds_the_true_loss_about_as_often_as_it_says():
    truths, before = scenes(3, 3000)
    random = np.random.default_rng(0)
    after = [[each for each in found if random.random() > 0.15] for found in before]

    def loss(pictures, resamples):
        weights = resample_weights(len(truths[pictures]), resamples)
        first, second = (
            resample(match(truths[pictures], each[pictures]), weights, ap50_only=True) for each in (before, after)
        )
        return class_mean(first.ap50) - class_mean(second.ap50)

    (true,) = loss(slice(None), 0)
    ends = np.array([interval(loss(slice(start, start + 60), 200)) for start in range(0, 3000, 60)])
    assert ((ends[:, 0] <= true) & (true <= ends[:, 1])).mean() >= 0.88
    assert np.diff(ends).mean() < 5 * np.std(ends.mean(axis=1))  # a 95% interval is four deviations wide


def test_half_the_margin_takes_four_times_the_pictures():
    assert pictures_to_settle(1.0, [-1.0, 3.0], 2, 50) == 200
    assert pictures_to_settle(2.5, [0.5, 9.0], 2, 50) == 800
    assert pictures_to_settle(2.0, [1.0, 3.0], 2, 50) is None


def test_the_score_error_pairs_boxes_by_class_and_place():
    box, far = (0, 0, 10, 10), (50, 50, 10, 10)
    original = [[Detection(0, 0.8, box)], []]
    assert score_error(original, [[Detection(0, 0.6, (1, 0, 10, 10))], []]) == pytest.approx(4)
    for other in (Detection(1, 0.8, box), Detection(0, 0.8, far), Detection(0, 0.8, (np.nan, 0, np.inf, 1))):
        assert score_error(original, [[other], []]) == 100
    assert score_error(original, original) == score_error([[]], [[]]) == 0
