"""Whole cold builds of the stock YOLOv4 kits, beside float passes and beside an earlier commit."""

import argparse
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.cases import coco_evaluation, load, write_inputs
from benchmarks.harness import DATA, ROOT, Cost, measure, print_header, print_row
from tests.support.networks import write_seeded_weights

CFGS = {"yolov4_leaky": "cfgs/model-zoo/yolov4-leaky-416.cfg", "yolov4": "cfgs/alexeyab/yolov4.cfg"}
CASES = ("leaky", "before", "mish", "cores")
_RELEASE = "28f9179"
_PICTURES = 100


class Build:
    """The stock config, with seeded weights, and with the test data in place of each download.

    Its steps run in this environment, so that two commits have the same libraries.
    """

    def __init__(self, folder: Path, model: str, workflow: Path = ROOT) -> None:
        self.folder, self.model, self.workflow = folder, model, workflow
        folder.mkdir()
        shutil.copy(workflow / "config.yaml", folder)
        cfg, coco = DATA / CFGS[model], DATA / "coco"
        weights = write_seeded_weights(cfg, folder / "seeded.weights")  # type: ignore[no-untyped-call]

        def paths(**files: Path) -> dict[str, dict[str, str]]:
            return {key: {"path": str(path)} for key, path in files.items()}

        self.local = {
            "models": {model: paths(cfg=cfg, weights=weights, names=coco / "coco.names")},
            "datasets": {"coco": paths(images=coco / "val2017", labels=coco / "annotations/instances_val2017.json")},
        }

    def run(self, gate: bool, cores: int = 1) -> Cost:
        """Seeded weights find nothing that the labels have, and what the gate says of them does not matter here."""
        evaluation = {"min_agreement": 0} if gate else False
        targets = {"targets": {f"kv260_{self.model}": {"evaluation": evaluation}}}
        (self.folder / "local.yaml").write_text(yaml.safe_dump(self.local | targets))
        variables = [f"EDGEKILN_CACHE={self.folder}/cache", f"PYTHONPATH={self.workflow}/scripts"]
        variables.append(f"PATH={Path(sys.executable).parent}:/usr/bin:/bin")
        command = ["env", *variables, "snakemake", f"kv260_{self.model}_kit", "-s", f"{self.workflow}/Snakefile"]
        options = ["--workflow-profile", "none", "--scheduler", "greedy", "--configfile", "local.yaml"]
        return measure([*command, *options, "--cores", str(cores)], self.folder)


def float_pass(folder: Path) -> float:
    folder.mkdir()
    write_inputs(folder, load("yolov4-leaky-416"), coco_evaluation(), _PICTURES)
    return measure([sys.executable, "-m", "benchmarks.contenders.float_pass", "float.onnx"], folder).cpu_seconds


def checkout(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
        opened.extractall(folder, filter="data")
    return folder


def compare(scratch: Path, cases: list[str], before: str) -> None:
    """The gate is turned on in a second run, which finds the quantized graph in the cache."""
    one_pass = float_pass(scratch / "float")
    print(f"One float pass over {_PICTURES} pictures takes {one_pass:.0f} CPU s.")
    print_header("Target", "Commit", "No gate: CPU s", "Peak MiB", "Float passes", "Wall s", "With the gate: CPU s")
    for case in cases:
        model, cores = "yolov4" if case == "mish" else "yolov4_leaky", 2 if case == "cores" else 1
        build = Build(scratch / case, model, checkout(before, scratch / "old") if case == "before" else ROOT)
        names = [f"kv260_{model}_kit" + ", two cores" * (cores > 1), before if case == "before" else "this"]
        if case == "mish":  # `auto` follows the gate's limit, so a run with no gate would quantize differently
            print_row([*names, *[""] * 4, f"{build.run(True).cpu_seconds:.0f}"])
            continue
        start = time.perf_counter()
        cost, wall = build.run(False, cores), time.perf_counter() - start
        gated = f"{cost.cpu_seconds + build.run(True).cpu_seconds:.0f}" if cores == 1 else ""
        print_row([*names, *cost.cells(), f"{cost.cpu_seconds / one_pass:.1f}", f"{wall:.0f}", gated])
        shutil.rmtree(build.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--before", default=_RELEASE, metavar="COMMIT")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        compare(Path(name), arguments.cases, arguments.before)
