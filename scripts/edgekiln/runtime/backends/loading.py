"""Finds the modules that a manifest names. Each is imported only when needed, as it brings a vendor's library."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Dict

from ..errors import KilnError

if TYPE_CHECKING:
    from ..arrays import Network


def open_backend(folder: Path, manifest: Dict[str, Any]) -> "Network":
    """Check that this machine suits the bundle, and load its model."""
    if manifest["kind"] != "bundle":
        raise KilnError(
            f"{folder} is a kit: its model is not compiled for the {manifest['device']} yet. "
            "Run ./compile in it first; README.md says where."
        )
    network: Network = _module("run", manifest["backend"]).open_backend(folder, manifest)
    return network


def find_compiler(manifest: Dict[str, Any]) -> ModuleType:
    """The module that has `compile_kit` and `tool_identity` for this kit."""
    if manifest["compiler"] is None:
        raise KilnError(f"{manifest['target']} needs no compiling. Run ./selftest.")
    return _module("compile", manifest["compiler"])


def package_of(backend: str) -> str:
    """Return the package, beside this file, of a manifest's `backend` or `compiler`."""
    return "vitis" if backend == "vart" else backend


def _module(role: str, name: str) -> ModuleType:
    package = package_of(name)
    if not (Path(__file__).parent / package / f"{role}.py").is_file():
        raise KilnError(
            f"The manifest asks for runtime/backends/{package}/{role}.py, which is missing. Unpack the archive again."
        )
    return importlib.import_module(f".{package}.{role}", __package__)
