"""What replacing Mish adds to a whole build: the stock kv260_yolov4_kit beside kv260_yolov4_leaky_kit."""

import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.harness import DATA, ROOT, Cost, measure, print_header, print_row
from tests.support.networks import write_seeded_weights

CFGS = {"yolov4_leaky": "cfgs/model-zoo/yolov4-leaky-416.cfg", "yolov4": "cfgs/alexeyab/yolov4.cfg"}


def write_project(folder: Path, model: str) -> None:
    """The stock config, with seeded weights, and with the test data in place of each download."""
    folder.mkdir()
    shutil.copy(ROOT / "config.yaml", folder)
    cfg, coco = DATA / CFGS[model], DATA / "coco"
    weights = write_seeded_weights(cfg, folder / "seeded.weights")  # type: ignore[no-untyped-call]

    def paths(**files: Path) -> dict[str, dict[str, str]]:
        return {key: {"path": str(path)} for key, path in files.items()}

    local = {
        "models": {model: paths(cfg=cfg, weights=weights, names=coco / "coco.names")},
        "datasets": {"coco": paths(images=coco / "val2017", labels=coco / "annotations/instances_val2017.json")},
    }
    (folder / "local.yaml").write_text(yaml.safe_dump(local))


def cold_build(folder: Path, model: str) -> Cost:
    """Making the conda environments is not counted."""
    write_project(folder, model)
    snakemake = Path(sys.executable).with_name("snakemake")
    command: list[str | Path] = ["env", f"EDGEKILN_CACHE={folder}/cache", snakemake, f"kv260_{model}_kit"]
    command += ["-s", ROOT / "Snakefile", "--configfile", "local.yaml", "--cores", "1"]
    measure([*command, "--conda-create-envs-only"], folder)
    return measure(command, folder)


def compare(scratch: Path) -> None:
    print_header("Target", "CPU s", "Peak MiB", "Ratio of CPU time")
    costs = []
    for model in CFGS:
        costs.append(cold_build(scratch / model, model))
        print_row([f"kv260_{model}_kit", *costs[-1].cells(), f"{costs[-1].cpu_seconds / costs[0].cpu_seconds:.2f}"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        compare(Path(name))
