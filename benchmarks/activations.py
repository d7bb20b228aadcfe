"""What replacing Mish and Swish costs the trained twins of the demo detector, stage by stage."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from benchmarks.cases import Judge, pictures
from benchmarks.contenders.ours import default_tuning, for_kv260, simulated
from benchmarks.harness import ROOT, print_header, print_row
from edgekiln.darknet.read import read_model
from edgekiln.devices.vitis.fix_writer import write_fixed
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.evaluate.datasets import Dataset, Pixels
from edgekiln.evaluate.files import Folder
from edgekiln.evaluate.labels import DarknetLabels
from edgekiln.evaluate.shapes import write_scenes
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.activations import HARD_SWISH, LEAKY
from edgekiln.model.graph import Model
from edgekiln.quantize.replace import Substitute, replace_and_quantize, replaceable
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.spec import Spec

HARD_SCENES = {"shapes-mish": False, "shapes-swish": False, "shapes-csp": True}


def scenes(folder: Path, count: int, seed: int, hard: bool) -> Dataset:
    write_scenes(folder, count, seed, hard=hard)
    return pictures(folder, labels=DarknetLabels(Folder(folder), str(folder)))


def stages(original: Model, substitute: Substitute, pixels: Pixels, folder: Path) -> Iterator[tuple[Network, Spec]]:
    """The columns after the original's, all with the board's decoding."""
    model = for_kv260(original, substitute)
    old, new = replaceable(model), HARD_SWISH if substitute == "hard_swish" else LEAKY
    plain = model.with_nodes(replace(node, activation=new) if node in old else node for node in model.nodes)
    yield onnx_network(to_onnx(plain)), model.spec
    for tuning in (default_tuning(model, original), None):
        replacement, result = replace_and_quantize(model, pixels, DPU_LIMITS, substitute, threads=1, tuning=tuning)
        yield onnx_network(to_onnx(replacement.model)), model.spec
        write_fixed(result.fixed, folder / "quantize_eval_model.pb")
        yield simulated(folder / "quantize_eval_model.pb", model.spec)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=HARD_SCENES, default=list(HARD_SCENES))
    parser.add_argument("--replacements", nargs="+", choices=get_args(Substitute), default=["hard_swish"])
    arguments = parser.parse_args()
    print_header("Model", "Replacement", "Original", "Plain swap", "Fitted swap", "INT8", "Untuned", "Untuned INT8")
    for name in arguments.models:
        stem = ROOT / "tests" / "models" / name
        model = read_model(stem.with_suffix(".cfg"), stem.with_suffix(".weights"))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            judge = Judge(model, scenes(folder / "evaluation", 500, 1, HARD_SCENES[name]))
            pixels = Pixels(scenes(folder / "calibration", 100, 2, HARD_SCENES[name]), model.spec)
            for substitute in arguments.replacements:
                results = [judge.original, *(judge(*stage) for stage in stages(model, substitute, pixels, folder))]
                print_row([name, substitute, *(" / ".join(result.cells()[:2]) for result in results)])


if __name__ == "__main__":
    main()
