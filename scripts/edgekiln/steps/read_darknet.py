"""Reads a cfg, its weights and its names into the model that every later step uses."""

from dataclasses import replace
from pathlib import Path

from edgekiln.darknet.read import read_model
from edgekiln.model.files import save_model
from edgekiln.steps.runner import Step, run_step


def read_darknet(
    step: Step,
    cfg: Path,
    weights: Path,
    size: list[int] | None,
    masks: list[list[int]] | None,
    cfg_name: str,
    names: Path | None = None,
) -> None:
    model = read_model(cfg, weights, names, size=size, masks=masks, shown=step.local["shown"])
    save_model(replace(model, source=cfg_name), step.out / "model.npz")


if __name__ == "__main__":
    run_step(read_darknet)
