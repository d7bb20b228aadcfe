"""edgekiln beside Quark's XINT8 preset and onnxruntime's static quantizer: accuracy, CPU time and peak memory."""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx

from benchmarks.cases import SEEDED, TRAINED, Judge, coco_calibration, coco_evaluation, load, write_inputs
from benchmarks.contenders.ours import for_kv260, read_back, simulated
from benchmarks.harness import Cost, measure, peer_python, print_header, print_row
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.model.graph import Model

CONTENDERS = {
    "quark": "Quark XINT8",
    "onnxruntime": "onnxruntime MinMax",
    "dpu": "edgekiln, DPU",
    "qdq": "edgekiln, Q/DQ",
}
_ONNXRUNTIME = ["onnxruntime==1.32.0", "onnx==1.22.0"]


def quantize(contender: str, folder: Path, *more: str) -> tuple[Path, Cost]:
    output = folder / ("quantize_eval_model.pb" if contender == "dpu" else f"{contender}.onnx")
    python, program = Path(sys.executable), ["-m", "benchmarks.contenders.ours"]
    peers = [str(Path(__file__).parent / "contenders" / "peers.py")]  # their environments lack edgekiln
    if contender == "onnxruntime":
        python, program = peer_python("onnxruntime", _ONNXRUNTIME), peers
    elif contender == "quark":
        python, program = peer_python("quark", ["torch==2.13.0"], ["amd-quark==0.13", *_ONNXRUNTIME]), peers
        measure([python, "-c", "import quark.onnx"], folder)  # its first import compiles C++, which is not counted
    return output, measure([python, *program, contender, output, *more], folder)


def compare(name: str, model: Model, contenders: list[str], folder: Path) -> dict[str, list[float]]:
    """Print a model's rows, and return each contender's losses. Seeded weights have no accuracy to lose."""
    judge = Judge(model, coco_evaluation()) if name in TRAINED else None
    if judge:
        print_row([name, "float", *judge.original.cells(), "", ""])
    losses = {}
    for contender in contenders:
        output, cost = quantize(contender, folder)
        scores = [""] * len(Judge.TITLES)
        if judge:
            if contender == "dpu":
                result = judge(*simulated(output, for_kv260(model).spec))
            else:
                result = judge(onnx_network(onnx.load(output)), model.spec)
            before, after, scores = judge.original.labelled, result.labelled, result.cells()
            losses[contender] = [before.ap50 - after.ap50, before.ap - after.ap]
        elif contender == "dpu":
            read_back(output, for_kv260(model).spec)
        print_row([name, CONTENDERS[contender], *scores, *cost.cells()])
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[*TRAINED, *SEEDED], default=[*TRAINED, "yolov4-leaky-416"])
    parser.add_argument("--quantizers", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--images", type=int, default=100, help="for calibration")
    arguments = parser.parse_args()

    losses = defaultdict(list)
    print_header("Model", "Quantizer", *Judge.TITLES, "CPU s", "Peak MiB")
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            model = load(name)
            write_inputs(Path(folder), model, coco_calibration(arguments.images), arguments.images)
            for contender, loss in compare(name, model, arguments.quantizers, Path(folder)).items():
                losses[contender].append(loss)
    if losses:
        print_header("Mean loss", "AP50", "AP50:95")
    for contender, each in losses.items():
        print_row([CONTENDERS[contender], *(f"{loss:.2f}" for loss in np.mean(each, axis=0))])


if __name__ == "__main__":
    main()
