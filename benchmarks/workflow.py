"""What the workflow costs when there is little to do: `./run python -m benchmarks.workflow [--skip-cold]`."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from benchmarks.harness import DATA, ROOT, measure, print_header, print_row
from edgekiln.config import machine
from edgekiln.plan.conda import provide_conda
from tests.support.networks import write_seeded_weights

ROUNDS = 5
SNAKEMAKE = Path(sys.executable).with_name("snakemake")
ONE_RULE = """\
rule touch:
    output: "done"
    conda: {environment!r}
    shell: "touch {{output}}"
"""


def project(folder: Path, weights: Path, targets: int = 1) -> Path:
    """The official yolov4.cfg at 416 for a KV260: 100 pictures to calibrate, and 50 for the gate."""
    coco = DATA / "coco"
    model = {"cfg": str(DATA / "cfgs/alexeyab/yolov4.cfg"), "weights": str(weights), "names": str(coco / "coco.names")}
    target = {"model": "yolov4", "device": "kv260", "evaluation": {"dataset": "val", "images": 50}}
    config: dict[str, Any] = {
        "models": {"yolov4": model | {"size": [416, 416]}},
        "datasets": {
            "train": str(coco / "train2017"),
            "val": {"images": str(coco / "val2017"), "labels": str(coco / "annotations/instances_val2017.json")},
        },
        # Each target has its own calibration, so that they share as few jobs as real ones would.
        "targets": {f"t{n}": target | {"calibration": {"dataset": "train", "images": 100 + n}} for n in range(targets)},
        "groups": {"all": [f"t{n}_kit" for n in range(targets)]},
    }
    folder.mkdir()
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def build(folder: Path, *arguments: str) -> float:
    command = ["env", f"EDGEKILN_CACHE={folder.parent}/cache", SNAKEMAKE, *arguments, "-s", ROOT / "Snakefile"]
    return measure([*map(str, command), "--cores", "2"], folder).cpu_seconds


def one_rule(folder: Path) -> float:
    flags = ["--cores", "2", "--conda-prefix", str(machine.home() / "envs"), "--sdm", "conda"]
    return measure([SNAKEMAKE, *flags], folder).cpu_seconds


def report(case: str, ours: float, against: str, theirs: float) -> None:
    print_row([case, f"{ours:.1f}", against, f"{theirs:.1f}", f"{ours / theirs:.2f}"])


def medians(pairs: list[tuple[float, float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*pairs, strict=True)]


def main() -> None:
    provide_conda(machine.home())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        weights = write_seeded_weights(DATA / "cfgs/alexeyab/yolov4.cfg", scratch / "yolov4.weights")  # type: ignore[no-untyped-call]
        print_header("Case", "CPU s", "Against", "CPU s", "Ratio")
        ten, hundred = project(scratch / "10", weights, 10), project(scratch / "100", weights, 100)
        more, fewer = medians([(build(hundred, "all", "-n"), build(ten, "all", "-n")) for _ in range(ROUNDS)])
        report("Dry run of 100 targets", more, "10 targets", fewer)
        if "--skip-cold" in sys.argv:
            return

        cold = project(scratch / "cold", weights)
        build(cold, "t0_kit", "--conda-create-envs-only")
        cold_time = build(cold, "t0_kit")
        shutil.rmtree(cold)
        warm = project(scratch / "warm", weights)
        report("yolov4 kit from a warm cache, in a new folder", build(warm, "t0_kit"), "A cold build", cold_time)

        peer = scratch / "one-rule"
        peer.mkdir()
        (peer / "Snakefile").write_text(ONE_RULE.format(environment=str(ROOT / "envs/base.yaml")))
        one_rule(peer)
        ours, theirs = medians([(build(warm, "t0_kit"), one_rule(peer)) for _ in range(ROUNDS)])
        report("Nothing to do", ours, "A one-rule conda workflow", theirs)


if __name__ == "__main__":
    main()
