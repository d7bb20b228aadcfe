"""The step that reads an ONNX model. Planning imports this, so it loads onnx only for a file with external data."""

import mmap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from edgekiln.errors import KilnError
from edgekiln.records.jobs import Given, Input
from edgekiln.records.spec import File, Local, Output, StepSpec
from edgekiln.records.steps import MODEL_FILE
from edgekiln.sources.source import ModelSource

if TYPE_CHECKING:
    from edgekiln.config.models import ModelConfig


class InputSettings(NamedTuple):
    """The config's `input`. None leaves the choice to the model's family."""

    color: str | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    resize: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOnnx(StepSpec[File]):
    rule = "read_onnx"
    MODEL, ORIGINAL = MODEL_FILE, Output("original.onnx")

    onnx: File
    names: File | None = None
    companions: list[File] = field(default_factory=list)  # its external data
    companion_names: list[str]  # as the model calls them
    size: list[int] | None
    task: str | None
    input: dict[str, Any] | None
    onnx_name: str  # the model keeps it, for messages
    shown: Local[dict[str, str]]


def _plan_read(model: "ModelConfig", files: Mapping[str, Input]) -> ReadOnnx[Input]:
    assert model.onnx
    external = _external_data(Path(model.onnx.path)) if model.onnx.path and not model.onnx.member else {}
    return ReadOnnx(
        onnx=files["onnx"],
        names=files.get("names"),
        companions=[Given(str(path), f"the external data {name}") for name, path in external.items()],
        companion_names=list(external),
        size=model.size,
        task=model.task,
        input=model.input.model_dump(exclude_none=True) if model.input else None,
        onnx_name=model.onnx.file_name,
        shown={key: getattr(model, key).file_name for key in files},
    )


def _external_data(path: Path) -> dict[str, Path]:
    """Return the files beside a model that hold its weights. Any fault is left for the step to report."""
    with suppress(OSError, ValueError, KilnError), path.open("rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.find(b"location") < 0:  # the key of every reference to such a file
                return {}
        from edgekiln.sources.onnx.load import files_beside, parse

        return files_beside(parse(path, path.name), path)
    return {}


def _file_name(key: str, settings: Mapping[str, Any]) -> str:
    return Path(settings["onnx_name"]).name if key == "onnx" else key


SOURCE = ModelSource(
    "onnx",
    ("onnx", "names"),
    ("size", "task", "input"),
    ReadOnnx,
    _plan_read,
    _file_name,
    original=ReadOnnx.ORIGINAL,
    has_foreign_operators=True,
)
