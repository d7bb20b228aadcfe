"""The gate of a classifier, on logits with a known noise or a known fault."""

import numpy as np
import pytest

from edgekiln.datasets.dataset import Dataset, Sample
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.tasks.classification.folders import UNKNOWN, read_folders

LABELS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
TRUTHS = np.arange(160) % len(LABELS)
FOLDERS = [LABELS[truth] for truth in TRUTHS]
LOGITS = 5 * np.eye(len(LABELS))[TRUTHS] + 1.5 * np.random.default_rng(0).normal(size=(160, len(LABELS)))


def noisy(size, seed=1):
    return LOGITS + size * np.random.default_rng(seed).normal(size=LOGITS.shape)


@pytest.fixture
def judge(assess):
    def run(shipped, folders=FOLDERS, **limits):
        return assess([ClassHead("logits")], LOGITS[:, None], shipped[:, None], LABELS, folders, **limits)

    return run


def test_top_1_is_the_share_of_pictures_in_their_best_classs_folder(judge):
    shipped = noisy(2)
    result = judge(shipped)
    for name, logits in (("float", LOGITS), ("shipped", shipped)):
        ranks = (logits > logits[np.arange(160), TRUTHS][:, None]).sum(axis=1)
        expected = {"top1": 100 * (ranks == 0).mean(), "top5": 100 * (ranks < 5).mean()}
        assert result.accuracy[name] == pytest.approx(expected, abs=0.01)
    assert (result.judged_by, result.gate.state) == ("labels", "failed")


@pytest.mark.parametrize("folders", [FOLDERS, None])
def test_a_sound_file_does_not_fail_by_chance(judge, folders):
    assert {judge(noisy(0.25, seed), folders).gate.state for seed in range(1, 6)} == {"passed"}


def test_without_folders_agreement_judges(judge):
    shipped = noisy(3)
    result = judge(shipped, None)
    assert (result.judged_by, result.gate.state) == ("agreement", "failed")
    assert result.accuracy["agreement"] == pytest.approx(100 * (shipped.argmax(1) == LOGITS.argmax(1)).mean(), abs=0.01)


@pytest.mark.parametrize("folders", [FOLDERS, None])
def test_a_lost_class_fails_under_a_loose_limit(judge, folders):
    gate = judge(LOGITS - 20 * np.eye(len(LABELS))[2], folders, max_loss=40).gate
    assert gate.state == "failed" and "A class has collapsed" in gate.summary and "'cat'" in gate.summary


def test_overflowed_scores_fail(judge):
    assert judge(LOGITS * np.inf).gate.state == "failed"


def test_folders_that_do_not_match_the_model_cannot_hide_a_broken_file(judge):
    result = judge(noisy(5), FOLDERS[1:] + FOLDERS[:1])
    assert (result.judged_by, result.gate.state) == ("agreement", "failed")
    assert "The folders and the model seem not to match" in result.gate.summary


def test_a_limit_on_boxes_fails_by_name(judge):
    gate = judge(LOGITS, min_ap50=10).gate
    assert gate.state == "failed" and "`evaluation.min_ap50` is a limit on the AP of boxes" in gate.summary


@pytest.mark.parametrize(
    ("folders", "labels", "truths"),
    [
        (["Dog", "cat"], ["dog", "bird", "cat"], [0, 2]),
        (["n02", "n01"], ["0", "1"], [1, 0]),
        (["0", "2"], ["a", "b", "c"], [0, 2]),
        (["n01440764", "001.shark"], ["shark", "x", "n01440764 tench, Tinca tinca"], [2, 0]),
        (["train", "val"], ["cat", "dog"], [UNKNOWN, UNKNOWN]),
        (["cat", "other"], ["dog", "bird", "cat"], [2, UNKNOWN]),
    ],
)
def test_folders_become_classes(folders, labels, truths):
    dataset = Dataset([Sample(f"set/{folder}/a.png", folder, None, bytes) for folder in folders], [])
    assert read_folders(dataset, labels).truths.tolist() == truths
