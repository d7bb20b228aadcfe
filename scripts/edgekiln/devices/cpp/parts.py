"""What a device family adds to a bundle's C++."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class CppOutput(NamedTuple):
    name: str
    shape: Sequence[int]  # for one picture, channels first; -1 for an axis whose length depends on the picture
    scale: float = 1.0  # a value is the stored number times this


class CppParts(NamedTuple):
    runtime: str  # its name, for the README
    outputs: Sequence[CppOutput]  # in the order of the spec's tensors
    backend: str  # backend.hpp: a class Backend that runs the model on the device's runtime
    cmake: str  # finds that runtime, and links the target `example` to it
    needs: str  # Markdown on what to install
    int8: bool = False  # tensors are int8 with channels last, and not float32 with channels first
    host: str = ""  # more for model.hpp, which may use the standard library alone


def namespace_of(target: str) -> str:
    """Each model has its own, so that one program can hold several."""
    return "edgekiln_" + re.sub(r"[^A-Za-z0-9]+", "_", target)
