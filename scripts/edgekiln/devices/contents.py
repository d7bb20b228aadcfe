"""What a device's package is given to fill a kit, and what it says of the result.

Each of those packages has a module `kit` with two functions:

    read_network(file, spec) -> Network       runs the file that ships on this host, as the device would run it
    write_files(folder, request) -> Contents  writes that file, and all that is particular to the device
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgekiln.runtime.spec import Spec


@dataclass(frozen=True)
class Request:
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
    backend: str  # runtime/backend_<this>.py runs the bundle
    readme: str  # Markdown on this device, for the middle of the README
    compiler: str | None = None  # runtime/compile_<this>.py turns the kit into a bundle; None if it is one already
    manifest: Mapping[str, Any] = field(default_factory=dict)  # sections to add, such as `dpu`
