"""What replacing Mish and Swish costs the trained twins of the demo detector, stage by stage."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from benchmarks.cases import Judge, pictures
from benchmarks.contenders.ours import BUDGET, for_kv260, simulated
from benchmarks.harness import ROOT, print_header, print_row
from edgekiln.datasets.dataset import Dataset, Pixels
from edgekiln.datasets.files import Folder
from edgekiln.datasets.shapes import write_scenes
from edgekiln.datasets.yolo_labels import YoloLabels
from edgekiln.devices.vitis.fix_writer import write_fixed
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import HARD_SWISH, LEAKY
from edgekiln.model.graph import Model
from edgekiln.quantize.activations.replace import replaceable
from edgekiln.quantize.distillation.distill import plan_tuning
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.records.export import Substitute
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.darknet.read import read_model

HARD_SCENES = {"shapes-mish": False, "shapes-swish": False, "shapes-csp": True}


def scenes(folder: Path, count: int, seed: int, hard: bool) -> Dataset:
    write_scenes(folder, count, seed, hard=hard)
    return pictures(folder, labels=YoloLabels(Folder(folder), str(folder)))


def stages(
    original: Model, substitute: Substitute, pixels: Pixels, folder: Path, tuned: bool
) -> Iterator[tuple[Network, Spec]]:
    """The columns after the original's, all with the board's decoding."""
    model = for_kv260(original, substitute)
    old, new = replaceable(model), LEAKY if substitute == "leaky" else HARD_SWISH
    plain = model.with_nodes(replace(node, activation=new) if node in old else node for node in model.nodes)
    yield onnx_network(to_onnx(plain)), model.spec
    tuning = plan_tuning(model, original, None) if tuned else None
    result = quantize_fixed(model, pixels, DPU_LIMITS, substitute, threads=1, tuning=tuning, budget=BUDGET)
    assert result.replacement
    yield onnx_network(to_onnx(result.replacement.model)), model.spec
    write_fixed(result.product.fixed, folder / "quantize_eval_model.pb")
    yield simulated(folder / "quantize_eval_model.pb", model.spec)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=HARD_SCENES, default=list(HARD_SCENES))
    parser.add_argument("--replacements", nargs="+", choices=get_args(Substitute), default=["auto"])
    parser.add_argument("--tuned", action="store_true", help="as a build does; YOLOv4 is too large for it")
    arguments = parser.parse_args()
    print_header("Model", "Replacement", "Original", "Plain swap", "Fitted swap", "INT8")
    for name in arguments.models:
        stem = ROOT / "tests" / "models" / name
        model = read_model(stem.with_suffix(".cfg"), stem.with_suffix(".weights"))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            judge = Judge(model, scenes(folder / "evaluation", 500, 1, HARD_SCENES[name]))
            pixels = Pixels(scenes(folder / "calibration", 100, 2, HARD_SCENES[name]), model.spec)
            for substitute in arguments.replacements:
                made = stages(model, substitute, pixels, folder, arguments.tuned)
                results = [judge.original, *(judge(*stage) for stage in made)]
                print_row([name, substitute, *(" / ".join(result.cells()[:2]) for result in results)])


if __name__ == "__main__":
    main()
