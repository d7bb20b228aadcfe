"""The generated C++ decoder beside numpy's, on YOLOv8n's outputs for real pictures."""

import statistics
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

from benchmarks.cases import coco_evaluation, load
from benchmarks.harness import print_header, print_row
from edgekiln.devices.cpp.parts import CppOutput, CppParts
from edgekiln.devices.cpp.write import render_header
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare

_PICTURES, _REPEATS = 30, 50


def main() -> None:
    model = load("yolov8n")
    spec, network = model.spec, onnx_network(to_onnx(model))
    parts = CppParts("", [CppOutput(name, model.shapes[name]) for name in model.outputs], "", "", "")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.hpp").write_text(render_header("timed", spec, parts))
        program, source = Path(folder, "timed"), Path(__file__).parent / "contenders" / "decoder.cpp"
        subprocess.run(["g++", "-std=c++17", "-O3", "-I", folder, source, "-o", program], check=True)
        for sample in coco_evaluation().samples[:_PICTURES]:
            picture = sample.picture()
            outputs, size = network(prepare(picture, spec)), (picture.shape[1], picture.shape[0])
            data = b"".join(output.tobytes() for output in outputs)
            count, seconds = subprocess.check_output([program, *map(str, (*size, _REPEATS))], input=data).split()
            if int(count) != len(decode(outputs, spec, size)):
                raise SystemExit(f"The decoders find different numbers of boxes in {sample.name}.")
            ours = timeit.repeat(partial(decode, outputs, spec, size), number=1, repeat=_REPEATS)
            times.append((float(seconds), statistics.median(ours)))
    cpp, numpy = map(statistics.mean, zip(*times, strict=True))
    print_header("C++, ms", "numpy, ms", "Ratio")
    print_row([f"{1000 * cpp:.3f}", f"{1000 * numpy:.3f}", f"{cpp / numpy:.2f}"])


if __name__ == "__main__":
    main()
