"""The models and pictures of the quantizer benchmarks, and how a result is scored."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import DATA
from edgekiln.datasets.coco_labels import CocoLabels
from edgekiln.datasets.dataset import Dataset, Pixels, choose, picture_names
from edgekiln.datasets.files import Folder
from edgekiln.datasets.labels import Labels
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import save_model
from edgekiln.model.graph import Model
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.darknet.read import read_model
from edgekiln.sources.onnx.read import read_model as read_onnx
from edgekiln.sources.onnx.reference import REFERENCE
from edgekiln.tasks.detection.score import Scores, as_truth, detect_all, score
from tests.support.networks import seeded_model

TRAINED = {
    "yolov3-tiny": "yolov3-tiny-mask123.cfg",
    "yolo-fastest-1.1": "yolo-fastest-1.1.cfg",
    "yolo-fastest-1.1-xl": "yolo-fastest-1.1-xl.cfg",
}
ONNX = {
    "yolov5n": "yolov5n.onnx",
    "yolov8n": "yolov8n.onnx",
    "yolo11n": "yolo11n_320_rebuilt.onnx",
    "yolo26n": "yolo26n_rebuilt.onnx",
    "yolox-nano": "yolox_nano.onnx",
}
SEEDED = {"yolov4-leaky-416": "model-zoo/yolov4-leaky-416.cfg", "yolov4": "alexeyab/yolov4.cfg"}


def onnx_file(name: str) -> Path:
    return DATA / "onnx" / "trained" / ONNX[name]


def load(name: str) -> Model:
    if name in ONNX:
        return read_onnx(onnx_file(name), DATA / "models" / "yolov3-tiny" / "coco.names").model
    if name in SEEDED:
        model: Model = seeded_model(DATA / "cfgs" / SEEDED[name], size=(416, 416))  # type: ignore[no-untyped-call]
        return model
    folder = DATA / "models" / name
    return read_model(folder / TRAINED[name], folder / f"{name}.weights", folder / "coco.names")


def pictures(folder: Path, count: int | None = None, labels: Labels | None = None) -> Dataset:
    files = Folder(folder)
    return choose(files, picture_names(files, str(folder)), count, labels)[0]


def coco_calibration(count: int) -> Dataset:
    return pictures(DATA / "coco" / "train2017", count)


def coco_evaluation() -> Dataset:
    labels = CocoLabels(DATA / "coco" / "annotations" / "instances_val2017.json", "val2017")
    return pictures(DATA / "coco" / "val2017", labels=labels)


def write_inputs(folder: Path, model: Model, calibration: Dataset, count: int) -> None:
    """What every contender starts from. Where the pictures run out, mirrored and shifted copies follow."""
    save_model(model, folder / "model.npz")
    (folder / "float.onnx").write_bytes(to_onnx(model).SerializeToString())
    (folder / "pixels").mkdir()
    pixels = Pixels(calibration, model.spec)
    for number in range(count):
        copy, index = divmod(number, len(pixels))
        changed = np.roll(pixels[index][:, :: (-1) ** copy], 21 * copy, axis=(0, 1))
        np.save(folder / "pixels" / f"{number:05d}.npy", changed)


class Result(NamedTuple):
    labelled: Scores
    against_float: Scores  # with the float model's confident boxes as the truth

    def cells(self) -> list[str]:
        return [f"{self.labelled.ap50:.2f}", f"{self.labelled.ap:.2f}", f"{self.against_float.ap:.1f}"]


class Judge:
    """Scores networks beside the float model that they were made from, or beside the user's own ONNX file."""

    TITLES: Sequence[str] = ("AP50", "AP50:95", "AP50:95 against float")

    def __init__(self, model: Model, dataset: Dataset, original: Path | None = None) -> None:
        self._dataset, self._truths = dataset, dataset.truths(model.spec.labels)
        network, spec = REFERENCE.quick(model, original)[:2] if original else (onnx_network(to_onnx(model)), model.spec)
        found = detect_all(network, spec, dataset)
        self._confident = as_truth(found)
        self.original = Result(score(self._truths, found), score(self._confident, found))

    def __call__(self, network: Network, spec: Spec) -> Result:
        found = detect_all(network, spec, self._dataset)
        return Result(score(self._truths, found), score(self._confident, found))
