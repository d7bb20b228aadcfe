"""The model that `edgekiln add` is given, read as the build will read it."""

from collections.abc import Mapping
from typing import NamedTuple

from edgekiln.config.models import ModelConfig
from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.project.given import GivenFile
from edgekiln.sources.onnx.other_formats import advice_by_name


class NewModel(NamedTuple):
    model: Model
    description: str  # a sentence on what we take it for
    vector_length: int | None = None  # where the file's only output is one vector, which may hold a classifier's logits


def read_new_model(config: ModelConfig, files: Mapping[str, GivenFile]) -> NewModel:
    """Read the model. `files` has the config's sources, by their keys."""
    for file in files.values():
        if (file.path / "saved_model.pb").is_file():
            raise KilnError(str(advice_by_name(f"{file.shown}/saved_model.pb")))
        if file.path.is_dir():
            raise KilnError(f"{file.option}: {file.shown} is a folder. Give the file itself.")
    return (_read_onnx if config.onnx else _read_darknet)(config, files)


def _read_darknet(config: ModelConfig, files: Mapping[str, GivenFile]) -> NewModel:
    from edgekiln.sources.darknet.read import read_model

    names, shown = files["names"].path if "names" in files else None, {key: each.shown for key, each in files.items()}
    model = read_model(files["cfg"].path, files["weights"].path, names, size=config.size, shown=shown)
    spec = model.spec
    outline = f"{spec.width}x{spec.height}, {len(spec.labels)} classes, {len(spec.heads)} heads."
    return NewModel(model, f"{outline} The weights fit the cfg.")


def _read_onnx(config: ModelConfig, files: Mapping[str, GivenFile]) -> NewModel:
    from edgekiln.sources.onnx.plan import InputSettings
    from edgekiln.sources.onnx.read import read_model

    names, shown = files["names"].path if "names" in files else None, {key: each.shown for key, each in files.items()}
    given = InputSettings(**config.input.model_dump()) if config.input else None
    imported = read_model(files["onnx"].path, names, size=config.size, task=config.task, given=given, shown=shown)
    first, *others = imported.original.graph.output
    sides = [side.dim_value for side in first.type.tensor_type.shape.dim if side.dim_value > 1]
    return NewModel(imported.model, imported.description, sides[0] if len(sides) == 1 and not others else None)
