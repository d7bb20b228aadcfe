"""Finds the modules that a manifest names. Each is imported only when needed, as it brings a vendor's library."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Dict

from .errors import KilnError

if TYPE_CHECKING:
    from .arrays import Network


def open_backend(folder: Path, manifest: Dict[str, Any]) -> "Network":
    """Check that this machine suits the bundle, and load its model."""
    if manifest["kind"] != "bundle":
        raise KilnError(
            f"{folder} is a kit: its model is not compiled for the {manifest['device']} yet. "
            "Run ./compile in it first; README.md says where."
        )
    network: Network = _module("backend", manifest["backend"]).open_backend(folder, manifest)
    return network


def find_compiler(manifest: Dict[str, Any]) -> ModuleType:
    """The module that has `compile_kit` and `tool_identity` for this kit."""
    if manifest["compiler"] is None:
        raise KilnError(f"{manifest['target']} needs no compiling. Run ./selftest.")
    return _module("compile", manifest["compiler"])


def _module(role: str, name: str) -> ModuleType:
    if not Path(__file__).with_name(f"{role}_{name}.py").is_file():
        raise KilnError(f"The manifest asks for runtime/{role}_{name}.py, which is missing. Unpack the archive again.")
    return importlib.import_module(f".{role}_{name}", __package__)
