"""Reading yolov4 and writing its ONNX, beside darknet2any: `./run python -m benchmarks.conversion`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DATA, Cost, measure, peer_python, print_header, print_row
from tests.support.networks import write_seeded_weights

ROUNDS = 3


def run_step(folder: Path, step: str, inputs: dict[str, str], settings: dict[str, object]) -> Cost:
    """One of the workflow's steps, started as its rule starts it, with a cache that is on and empty."""
    job = {"subject": "yolov4", "inputs": list(inputs), "values": settings}
    command = ["env", f"EDGEKILN_CACHE={folder}/cache", sys.executable, "-m", f"edgekiln.steps.{step}"]
    command += [json.dumps(job | {"code": "", "environment": ""}), "--threads", "1", "--log", f"{step}.log"]
    return measure([*command, "--output", f"{step}/step.json", "--input", *inputs.values()], folder)


def ours(folder: Path) -> Cost:
    shutil.rmtree(folder / "cache", ignore_errors=True)
    files = {"cfg": "yolov4.cfg", "weights": "yolov4.weights"}
    read = run_step(folder, "read_darknet", files, {"size": None, "masks": None, "cfg_name": "yolov4.cfg", "shown": {}})
    settings: dict[str, object] = {"device": "onnx", "precision": "fp32", "outputs": "heads", "batch": None}
    write = run_step(folder, "export_onnx", {"model": "read_darknet/model.npz"}, settings)
    return Cost(read.cpu_seconds + write.cpu_seconds, max(read.peak_mib, write.peak_mib))


def theirs(folder: Path) -> Cost:
    python = peer_python("darknet2any", ["torch==2.13.0"], ["darknet2any[cpu]==0.7.6"])
    (folder / "yolov4.onnx").unlink(missing_ok=True)
    cost = measure([python.with_name("darknet2onnx"), "-i", "yolov4.weights"], folder)
    if not (folder / "yolov4.onnx").exists():
        raise SystemExit("darknet2onnx wrote no file")
    return cost


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cfg = (DATA / "cfgs/alexeyab/yolov4.cfg").read_text().replace("=608", "=416")
        (folder / "yolov4.cfg").write_text(cfg)
        shutil.copy(DATA / "coco/coco.names", folder / "yolov4.names")
        write_seeded_weights(folder / "yolov4.cfg", folder / "yolov4.weights")  # type: ignore[no-untyped-call]
        rounds = [(ours(folder), theirs(folder)) for _ in range(ROUNDS)]
    edgekiln, peer = (sorted(costs)[ROUNDS // 2] for costs in zip(*rounds, strict=True))
    print_header("Converter", "CPU s", "Peak MiB", "Share of the peer's time")
    for title, cost in (("edgekiln", edgekiln), ("darknet2any 0.7.6", peer)):
        print_row(
            [title, f"{cost.cpu_seconds:.1f}", f"{cost.peak_mib:.0f}", f"{cost.cpu_seconds / peer.cpu_seconds:.2f}"]
        )


if __name__ == "__main__":
    main()
