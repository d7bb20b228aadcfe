"""The half of the device family interface that the steps use: running the file that ships, and filling a kit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgekiln.devices.cpp.parts import CppParts
from edgekiln.devices.family import family_module
from edgekiln.model.graph import Model
from edgekiln.records.verdict import GateRecord, Speed
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.spec import Spec


@dataclass(frozen=True)
class KitRequest:
    target: str
    device: str
    precision: str
    file: Path  # quantize_eval_model.pb, or the ONNX file, or the frozen graph with model.h5 beside it
    spec: Spec  # the decoding that is left for the device to do
    picture: Path  # for the known-answer test
    settings: Mapping[str, Any] = field(default_factory=dict)  # the target's keys that concern its device
    license: str | None = None  # of the model, as the user's file states it


@dataclass(frozen=True)
class Contents:
    model_file: str  # the copy of `Request.file`
    backend: str  # the package under runtime/backends/ whose run.py runs the bundle
    readme: str  # Markdown on this device, for the middle of the README
    compiler: str | None = None  # the package whose compile.py makes the kit a bundle; None if it is one already
    manifest: Mapping[str, Any] = field(default_factory=dict)  # sections to add, such as `dpu`
    format: int = 1  # the oldest format of manifest that can hold those sections
    bit_exact: bool = False  # whether the device should match `read_network` exactly, so the known answer is kept whole
    cpp: CppParts | None = None  # None for a device that has no C++ runtime


@dataclass(frozen=True)
class Kit:
    """What a family's kit.py offers as KIT. Each function takes the file that ships, and its spec."""

    read_network: Callable[[Path, Spec], Network]  # runs the file on this host, as the device would run it
    write_files: Callable[[Path, KitRequest], Contents]  # writes into a folder all that is particular to the device
    other_networks: Mapping[str, Callable[[Path, Spec], Network]] = field(default_factory=dict)  # by file suffix
    own_gates: Callable[[Path, Spec, str], Sequence[GateRecord]] = lambda file, spec, quantizer: ()
    estimate_speed: Callable[[Path, Spec, Mapping[str, Any]], Speed | None] = lambda file, spec, board: None


def kit_of(family: str) -> Kit:
    kit: Kit = family_module(family, "kit").KIT
    return kit


def check_support(model: Model, family: str, device: str, precision: str, outputs: str = "heads") -> None:
    """Raise KilnError if the device cannot take the model. The message names the node, and a device that can.

    A family that cannot take every model has a support.py, with a function of this name that lacks `family`.
    """
    if (Path(__file__).parent / family / "support.py").is_file():
        family_module(family, "support").check_support(model, device, precision, outputs)
