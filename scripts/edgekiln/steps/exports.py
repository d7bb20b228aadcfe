"""What the steps that write a model's file say about it, and how later steps run that file."""

import importlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from edgekiln.model.graph import Model
from edgekiln.model.rewrite import Rewrite
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.spec import Spec
from edgekiln.store.records import EXPORT, read_json, write_json

REPLACED_MODEL = "replaced.npz"  # beside a DPU graph: the float model after Mish was replaced


def describe_export(
    folder: Path, model: Model, rewrites: Iterable[Rewrite] = (), *, earlier: Path | None = None, **more: Any
) -> None:
    """Write export.json, going on from that of an earlier step."""
    before = read_json(earlier) if earlier else {"rewrites": [], "layers": []}
    now = {
        "spec": model.spec.to_json(),
        "parameters": model.parameters,
        "operations": model.operations,
        "rewrites": before["rewrites"] + [asdict(rewrite) for rewrite in rewrites],
    }
    write_json(folder / EXPORT, before | now | more)


def describe_layers(model: Model, errors: Iterable[Any]) -> list[dict[str, Any]]:
    """The quantizer's error for each layer, with the place of the layer in the cfg."""
    return [
        {key: round(value, 4) if isinstance(value, float) else value for key, value in asdict(error).items()}
        | {"where": model.where(model.by_name[error.name])}
        for error in errors
    ]


def device_package(family: str) -> ModuleType:
    """Loaded by name, since one environment does not have another's libraries. See `devices.contents`."""
    return importlib.import_module(f"edgekiln.devices.{family}.kit")


def open_shipped(file: Path, export: Path, family: str) -> tuple[Network, Spec]:
    """Read back the file that ships: a copy in memory would prove nothing about it."""
    spec = Spec.from_json(read_json(export)["spec"])
    return device_package(family).read_network(file, spec), spec
