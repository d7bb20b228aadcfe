"""The model that `edgekiln add` is given, read as the build will read it."""

from collections.abc import Mapping

from edgekiln.config.models import ModelConfig
from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.project.given import GivenFile


def read_new_model(config: ModelConfig, files: Mapping[str, GivenFile]) -> tuple[Model, str]:
    """Return the model, and a sentence on what it is. `files` has the config's sources, by their keys."""
    for file in files.values():
        if file.path.is_dir():
            raise KilnError(f"{file.option}: {file.shown} is a folder. Give the file itself.")
    return (_read_onnx if config.onnx else _read_darknet)(config, files)


def _read_darknet(config: ModelConfig, files: Mapping[str, GivenFile]) -> tuple[Model, str]:
    from edgekiln.sources.darknet.read import read_model

    names, shown = files["names"].path if "names" in files else None, {key: each.shown for key, each in files.items()}
    model = read_model(files["cfg"].path, files["weights"].path, names, size=config.size, shown=shown)
    spec = model.spec
    outline = f"{spec.width}x{spec.height}, {len(spec.labels)} classes, {len(spec.heads)} heads."
    return model, f"{outline} The weights fit the cfg."


def _read_onnx(config: ModelConfig, files: Mapping[str, GivenFile]) -> tuple[Model, str]:
    from edgekiln.sources.onnx.plan import InputSettings
    from edgekiln.sources.onnx.read import read_model

    names, shown = files["names"].path if "names" in files else None, {key: each.shown for key, each in files.items()}
    given = InputSettings(**config.input.model_dump()) if config.input else None
    imported = read_model(files["onnx"].path, names, size=config.size, task=config.task, given=given, shown=shown)
    return imported.model, imported.description
