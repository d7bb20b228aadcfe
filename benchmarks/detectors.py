"""Stock ONNX detectors: the user's own file, beside what edgekiln makes of it."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import get_args

import onnx

from benchmarks.cases import ONNX, Judge, coco_calibration, coco_evaluation, load, onnx_file, write_inputs
from benchmarks.contenders.ours import KV260, for_kv260, read_back, simulated
from benchmarks.harness import measure, print_header, print_row
from benchmarks.quantizers import quantize
from edgekiln.devices.vitis.speed import estimate
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.graph import Model
from edgekiln.quantize.activations.replace import substitutes, with_activations
from edgekiln.records.export import Substitute

_PICTURES = 100
FORMS = ("fp32", "qdq", *get_args(Substitute), "quark")


def measure_form(form: str, model: Model, judge: Judge, folder: Path) -> list[str]:
    """Return a row's cells from the scores on. For a DPU, operations and bytes are multiples of the original's."""
    if form == "fp32":
        return [*judge(onnx_network(to_onnx(model)), model.spec).cells(), *[""] * 6]
    if form == "quark":
        swapped = with_activations(model, substitutes(model, "hard_swish"))
        (folder / "float.onnx").write_bytes(to_onnx(swapped).SerializeToString())
    one_pass = measure([sys.executable, "-m", "benchmarks.contenders.float_pass", "float.onnx"], folder)
    if form in get_args(Substitute):
        (output, cost), plain = quantize("dpu", folder, form), for_kv260(model)
        result, built = judge(*simulated(output, plain.spec)), read_back(output, plain.spec).model
        work = [f"{built.operations / plain.operations:.2f}", f"{built.bytes_moved / plain.bytes_moved:.2f}"]
        work.append(f"{estimate(built, KV260, 'kv260')['dpu_fps']:.0f}")
    else:
        output, cost = quantize(form, folder)
        result, work = judge(onnx_network(onnx.load(output)), model.spec), [""] * 3
    return [*result.cells(), *work, *cost.cells(), f"{cost.cpu_seconds / one_pass.cpu_seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=ONNX, default=list(ONNX))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    arguments = parser.parse_args()
    print_header("Model", "Form", *Judge.TITLES, "Operations", "Bytes", "fps", "CPU s", "Peak MiB", "Float passes")
    for name in arguments.models:
        model = load(name)
        judge = Judge(model, coco_evaluation(), onnx_file(name))
        print_row([name, "the user's file", *judge.original.cells(), *[""] * 6])
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), model, coco_calibration(_PICTURES), _PICTURES)
            for form in sorted(arguments.forms, key=FORMS.index):
                print_row(["", form, *measure_form(form, model, judge, Path(folder))])


if __name__ == "__main__":
    main()
