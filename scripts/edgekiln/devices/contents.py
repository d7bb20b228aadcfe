"""The half of the device family interface that the steps use: running the file that ships, and filling a kit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgekiln.devices.family import family_module
from edgekiln.records.verdict import GateRecord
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


@dataclass(frozen=True)
class Contents:
    model_file: str  # the copy of `Request.file`
    backend: str  # the package under runtime/backends/ whose run.py runs the bundle
    readme: str  # Markdown on this device, for the middle of the README
    compiler: str | None = None  # the package whose compile.py makes the kit a bundle; None if it is one already
    manifest: Mapping[str, Any] = field(default_factory=dict)  # sections to add, such as `dpu`
    bit_exact: bool = False  # whether the device should match `read_network` exactly, so the known answer is kept whole


@dataclass(frozen=True)
class Kit:
    """What a family's kit.py offers as KIT. Each function takes the file that ships, and its spec."""

    read_network: Callable[[Path, Spec], Network]  # runs the file on this host, as the device would run it
    write_files: Callable[[Path, KitRequest], Contents]  # writes into a folder all that is particular to the device
    other_networks: Mapping[str, Callable[[Path, Spec], Network]] = field(default_factory=dict)  # by file suffix
    own_gates: Callable[[Path, Spec, str], Sequence[GateRecord]] = lambda file, spec, quantizer: ()


def kit_of(family: str) -> Kit:
    kit: Kit = family_module(family, "kit").KIT
    return kit
