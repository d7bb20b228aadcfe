"""The step that reads a Darknet model. Planning imports this, so it needs no library."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgekiln.records.jobs import Input
from edgekiln.records.spec import File, Local, StepSpec
from edgekiln.records.steps import MODEL_FILE
from edgekiln.sources.source import ModelSource

if TYPE_CHECKING:
    from edgekiln.config.models import ModelConfig


@dataclass(frozen=True, kw_only=True)
class ReadDarknet(StepSpec[File]):
    rule = "read_darknet"
    MODEL = MODEL_FILE

    cfg: File
    weights: File
    names: File | None = None
    size: list[int] | None
    masks: list[list[int]] | None
    cfg_name: str  # the model keeps it, for messages
    shown: Local[dict[str, str]]


def _plan_read(model: "ModelConfig", files: Mapping[str, Input]) -> ReadDarknet[Input]:
    assert model.cfg
    return ReadDarknet(
        cfg=files["cfg"],
        weights=files["weights"],
        names=files.get("names"),
        size=model.size,
        masks=model.masks,
        cfg_name=model.cfg.file_name,
        shown={key: getattr(model, key).file_name for key in files},
    )


def _file_name(key: str, settings: Mapping[str, Any]) -> str:
    return Path(settings["cfg_name"]).name if key == "cfg" else key


SOURCE = ModelSource("darknet", ("cfg", "weights", "names"), ("size", "masks"), ReadDarknet, _plan_read, _file_name)
