"""Stock ONNX detectors: the user's own file, beside what edgekiln makes of it."""

import argparse
import sys
import tempfile
from pathlib import Path

import onnx

from benchmarks.cases import ONNX, Judge, coco_calibration, coco_evaluation, load, onnx_file, write_inputs
from benchmarks.harness import measure, print_header, print_row
from benchmarks.quantizers import quantize
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx

_PICTURES = 100
FORMS = ("fp32", "qdq")


def compare(name: str, forms: list[str], folder: Path) -> None:
    model = load(name)
    judge = Judge(model, coco_evaluation(), onnx_file(name))
    print_row([name, "the user's file", *judge.original.cells(), "", "", ""])
    if "fp32" in forms:
        print_row(["", "fp32", *judge(onnx_network(to_onnx(model)), model.spec).cells(), "", "", ""])
    if "qdq" in forms:
        write_inputs(folder, model, coco_calibration(_PICTURES), _PICTURES)
        one_pass = measure([sys.executable, "-m", "benchmarks.contenders.float_pass", "float.onnx"], folder)
        output, cost = quantize("qdq", folder)
        result = judge(onnx_network(onnx.load(output)), model.spec)
        print_row(["", "Q/DQ", *result.cells(), *cost.cells(), f"{cost.cpu_seconds / one_pass.cpu_seconds:.1f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=ONNX, default=list(ONNX))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    arguments = parser.parse_args()
    print_header("Model", "File", *Judge.TITLES, "CPU s", "Peak MiB", "Float passes")
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, arguments.forms, Path(folder))


if __name__ == "__main__":
    main()
