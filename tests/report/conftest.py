"""Reports of made-up builds: the real gates and the real report step, on detections that a test chooses."""

import json
from pathlib import Path
from tempfile import mkdtemp

import cv2
import numpy as np
import pytest

from edgekiln.datasets.dataset import Dataset, Sample, save_dataset
from edgekiln.datasets.labels import Truth
from edgekiln.records.steps import JudgeGates, WriteReport
from edgekiln.steps.common.runner import Step
from edgekiln.steps.judge_gates import judge_gates
from edgekiln.steps.write_report import write_report
from edgekiln.tasks.gates import parity_gate

LIMITS = {"max_loss": 2.0, "min_agreement": 80.0}
PLAIN = np.full((96, 128, 3), 150, np.uint8)


def layer_errors(count, cfg):
    shares = np.random.default_rng(0).random(count) ** 8
    return [
        {
            "name": f"layer{index:03}",
            "where": f"{cfg}, line {10 + 8 * index}",
            "share": share / shares.sum(),
            "snr_db": 35 - 15 * (index / count) ** 0.5 - 3 * share,
            "own_snr_db": 42 - 9 * share,
        }
        for index, share in enumerate(shares)
    ]


def record(step, settings, inputs, warnings=(), facts=None):
    made = {"outputs": {"pictures.zip": "b" * 64}, "libraries": {"numpy": "2.0"}, "warnings": list(warnings)}
    used = {"environment": {"name": "onnx", "sha256": "e" * 64}, "inputs": inputs, "settings": settings}
    return {"step": step, "facts": facts or {}, **used, **made}


def evaluation_set(path, names, classes, labelled, picture):
    """One object a picture. Returns the detections of a perfect model."""
    data = cv2.imencode(".png", picture)[1].tobytes()
    truths = [Truth(classes[index % len(classes)], (30.0, 20.0, 50.0, 40.0)) for index in range(len(names))]
    samples = [
        Sample(name, "c" * 64, [truth] if labelled else None, lambda: data)
        for name, truth in zip(names, truths, strict=True)
    ]
    save_dataset(Dataset(samples, []), path)
    return [[[truth.class_id, 0.9, truth.box]] for truth in truths]


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """`names` are the evaluation pictures, or None for no data set. `missed` are those in which INT8 sees nothing."""
    base = tmp_path_factory.mktemp("reports")

    def build(
        device="kv260",
        precision="int8",
        *,
        labels=("cat", "dog"),
        names=tuple(f"{index}.png" for index in range(8)),
        classes=None,
        labelled=True,
        missed=(),
        blind=False,
        replaced_missed=None,
        limits=LIMITS,
        parity=0.0,
        layers=13,
        cfg="pets.cfg",
        rewrites=(),
        warnings=(),
        picture=PLAIN,
    ):
        folder = Path(mkdtemp(dir=base))

        def save(name, value):
            (folder / name).write_text(json.dumps(value))
            return folder / name

        spec = {
            "labels": labels,
            "width": 416,
            "height": 320,
            "channels": 3,
            "letterbox": False,
            "heads": [{"output": name, "anchors": []} for name in "ab"],
            "outputs": "heads",
        }
        described = {
            "spec": spec,
            "parameters": 6_056_606,
            "operations": 6_910_000_000,
            "layers": layer_errors(layers if precision == "int8" else 0, cfg),
            "rewrites": [
                {"name": "a_rewrite", "summary": summary, "nodes": ["layer000"], "exact": False, "added_operations": 0}
                for summary in rewrites
            ],
        }
        export = save("export.json", described | ({} if replaced_missed is None else {"replaced": "d" * 64}))
        scored = {}
        if names is not None:
            perfect = evaluation_set(folder / "pictures.zip", names, classes or range(len(labels)), labelled, picture)
            ours = {
                key: [[] if blind or index in lost else found for index, found in enumerate(perfect)]
                for key, lost in {"float": (), "shipped": missed, "replaced": replaced_missed}.items()
                if lost is not None
            }
            original = save("float.json", {"float": ours.pop("float")})
            scored = {"pictures": folder / "pictures.zip", "original": original, "shipped": save("ours.json", ours)}
        step = Step(folder, folder)
        checks = save("checks.json", [parity_gate(".pb", parity, precision)._asdict()])
        settings = {"limits": limits, "precision": precision, "speed": save("speed.json", None), "min_fps": None}
        judge_gates(step, JudgeGates(checks=checks, export=export, **settings, **scored))

        cv2.imwrite(str(folder / "picture.png"), picture)
        records = [
            save("read.json", record("read_darknet", {}, {"cfg": "a" * 64}, warnings)),
            save("select.json", record("select_pictures", {"use": "calibration"}, {}, facts={"pictures": {"x": "f"}})),
        ]
        config = {"models": {"pets": {"cfg": {"path": cfg}}}, "targets": {"door": {"model": "pets"}}}
        recipe = {"config": config, "edgekiln": {"version": "1.2.3", "commit": None}}
        files = {
            "verdict": folder / "verdict.json",
            "export": export,
            "records": records,
            "picture": folder / "picture.png",
        }
        write_report(
            step, WriteReport(target="door", device=device, precision=precision, recipe=recipe, **files, **scored)
        )
        return (folder / "report.html").read_text(encoding="utf-8")

    return build


@pytest.fixture(scope="session")
def row():
    """A row of a group's summary."""

    def make(name, **changes):
        return {
            "name": name,
            "model": "pets",
            "device": "kv260",
            "precision": "int8",
            "state": "built",
            "gates": {"parity": "passed", "accuracy": "passed"},
            "warnings": [],
            "archive": f"../{name}/{name}.tar.gz",
            "report": f"../{name}/report.html",
            "accuracy": {"agreement": 97.5, "ap50": 61.25, "ap": 40.5, "loss": 0.75},
            **dict.fromkeys(("failure", "change", "version", "previous_version")),
            **changes,
        }

    return make
