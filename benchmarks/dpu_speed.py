"""Fits the DPU's speed model to AMD's published frame rates, and measures its error on unseen networks."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from benchmarks import zoo
from benchmarks.cases import load
from benchmarks.contenders.ours import KV260, for_kv260
from benchmarks.harness import DATA, print_header, print_row
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.timing import REFERENCE_MHZ, Constants, frame_cycles
from edgekiln.model.activations import MISH, RELU, SWISH
from edgekiln.model.graph import Model
from edgekiln.runtime.arrays import Array
from edgekiln.sources.darknet.cfg import parse_cfg
from edgekiln.sources.darknet.network import build_model
from edgekiln.sources.darknet.weights import WeightCounter

_START = Constants(0.9, 0.7, 12, 0.3, 1000, 30_000, 2)
_PRIOR = 0.02  # holds a constant near its start where the networks say nothing of it
_PEAK = 4096 * REFERENCE_MHZ * 1e6  # operations a second


class Case(NamedTuple):
    family: str
    name: str  # in AMD's model zoo
    model: Model
    fps: float


def published(board: str) -> dict[str, float]:
    """The newest figure with many threads, which is the nearest to the DPU's own rate."""
    with (DATA / "speeds" / "dpu-published-speeds.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["board"], row["threads"]) == (board, "many")]
    return {row["model"]: float(row["end_to_end_fps"]) for row in sorted(rows, key=lambda row: row["release"])}


def _as_amd_runs_it(model: Model) -> Model:
    """AMD's detectors were trained again with an activation that fuses with its convolution."""
    nodes = (replace(node, activation=RELU) if node.activation in (MISH, SWISH) else node for node in model.nodes)
    return for_kv260(model.with_nodes(nodes))


def _cfg(name: str, size: int) -> Model:
    return _as_amd_runs_it(build_model(parse_cfg(DATA / "cfgs" / f"{name}.cfg"), WeightCounter(), (size, size)))


def networks() -> Iterator[tuple[str, str, Model]]:
    yield "VGG", "tf_vgg16_imagenet_224_224_30.96G", zoo.vgg(3)
    yield "VGG", "tf_vgg19_imagenet_224_224_39.28G", zoo.vgg(4)
    yield "ResNet", "cf_resnet18_imagenet_224_224_3.65G", zoo.resnet(2, 2, 2, 2, bottleneck=False)
    yield "ResNet", "pt_resnet50_imagenet_224_224_8.2G", zoo.resnet(3, 4, 6, 3)
    yield "ResNet", "tf_resnetv1_101_imagenet_224_224_14.4G", zoo.resnet(3, 4, 23, 3, strides_last=True)
    yield "Inception", "tf_inceptionv1_imagenet_224_224_3G", zoo.googlenet()
    yield "MobileNetV1", "tf_mobilenetv1_0.25_imagenet_128_128_27M", zoo.mobilenet_v1(0.25, 128)
    yield "MobileNetV1", "tf_mobilenetv1_0.5_imagenet_160_160_150M", zoo.mobilenet_v1(0.5, 160)
    yield "MobileNetV1", "tf_mobilenetv1_1.0_imagenet_224_224_1.14G", zoo.mobilenet_v1(1, 224)
    yield "MobileNetV2", "tf_mobilenetv2_1.0_imagenet_224_224_602M", zoo.mobilenet_v2(1)
    yield "MobileNetV2", "tf_mobilenetv2_1.4_imagenet_224_224_1.16G", zoo.mobilenet_v2(1.4)
    yield "MobileNetV3", "tf2_mobilenetv3_imagenet_224_224_132M", zoo.mobilenet_v3_small()
    yield "EfficientNet", "tf2_Efficientnet-lite_imagenet_224_224_0.77G", zoo.efficientnet(lite=True)
    yield "EfficientNet", "tf2_efficientnet-b0_imagenet_224_224_0.36G", zoo.efficientnet(lite=False)
    yield "YOLOv3", "tf_yolov3_voc_416_416_65.63G", _cfg("alexeyab/yolov3-voc", 416)
    yield "YOLOv3", "dk_tiny-yolov3_416_416_5.46G", _cfg("alexeyab/yolov3-tiny", 416)
    yield "YOLOv4", "tf_yolov4_coco_416_416_60.3G", _cfg("alexeyab/yolov4", 416)
    yield "YOLOv4", "tf_yolov4_coco_512_512_91.2G", _cfg("alexeyab/yolov4", 512)
    yield "YOLOv4", "pt_yolov4csp_coco_640_640_121G", _cfg("alexeyab/yolov4-csp", 640)
    yield "YOLOv5", "pt_yolov5-nano_coco_640_640_4.6G", _as_amd_runs_it(load("yolov5n"))
    yield "YOLOX", "pt_yolox-nano_coco_416_416_1G", _as_amd_runs_it(load("yolox-nano"))


def cases() -> list[Case]:
    rates = published("KV260")
    return [Case(family, name, model, rates[name]) for family, name, model in networks()]


def error(case: Case, constants: Constants, dpu: Dpu = KV260, mhz: int = REFERENCE_MHZ) -> float:
    """Return the estimate over the published rate, less 1."""
    return mhz * 1e6 / frame_cycles(case.model, dpu, constants) / case.fps - 1


def fit(known: Sequence[Case]) -> Constants:
    def residuals(logs: Array) -> list[float]:
        constants = Constants(*(np.exp(logs) * _START).tolist())
        return [*np.log1p([error(case, constants) for case in known]), *(_PRIOR * logs)]

    highest = np.log(np.divide(Constants(1, 1, np.inf, 1, np.inf, np.inf, np.inf), _START))
    best = least_squares(residuals, np.zeros(len(_START)), bounds=(-np.inf, highest), ftol=1e-4)
    return Constants(*(float(f"{value:.3g}") for value in np.exp(best.x) * _START))


def _summary(title: str, errors: Sequence[float]) -> None:
    print_row([title, str(len(errors)), f"{np.median(np.abs(errors)):.1%}", f"{np.abs(errors).max():.1%}"])


def main() -> None:
    known = cases()
    unseen = [error(case, fit([each for each in known if each is not case])) for case in known]
    plain = [_PEAK / case.model.operations / case.fps - 1 for case in known]
    print_header("Network", "GOPs", "Published fps", "Error when left out", "Error of operations over peak rate")
    for case, ours, theirs in zip(known, unseen, plain, strict=True):
        print_row([case.name, f"{case.model.operations / 1e9:.2f}", f"{case.fps:g}", f"{ours:+.1%}", f"{theirs:+.0%}"])

    without = {name: fit([each for each in known if each.family != name]) for name in {each.family for each in known}}
    constants, small = fit(known), Dpu.from_fingerprint(stock_fingerprint("ultra96"))
    sizes = {name.rpartition("_")[0]: fps for name, fps in published("Ultra96").items()}
    others = [case._replace(fps=sizes[key]) for case in known if (key := case.name.rpartition("_")[0]) in sizes]
    print_header("Estimate", "Networks", "Median error", "Worst error")
    _summary("Each network left out of the fit", unseen)
    _summary("Each family left out of the fit", [error(case, without[case.family]) for case in known])
    _summary("Operations over peak rate", plain)
    _summary("An Ultra96, with the KV260's fit", [error(case, constants, small, 287) for case in others])
    print(f"\n{constants}")


if __name__ == "__main__":
    main()
