"""What building and running an engine share: finding TensorRT, hearing its errors, and listing an engine's tensors.

Versions are told apart by the names that they have, since TensorRT for RTX has numbers of its own.
"""

import importlib
import importlib.util
import logging
import sys
from typing import Any, Dict, List, Optional, Tuple

from ...errors import KilnError
from .cuda import Gpu

RTX = "tensorrt_rtx"
RTX_WHEEL = "tensorrt-rtx-cu12==1.7.1.116"  # what the workflow builds with. An engine loads in no other version
_OLDEST = (8, 2)
_log = logging.getLogger(__name__)


def import_tensorrt(manifest: Dict[str, Any]) -> Any:
    module = manifest["tensorrt"]["module"]
    try:
        trt = importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise KilnError(f"{sys.executable} cannot import {module} ({error}). {_how_to_install(manifest)}") from None
    if module != RTX and version_numbers(trt.__version__) < _OLDEST:
        raise KilnError(f"This is TensorRT {trt.__version__}, but 8.2 or later is needed (JetPack 4.6.1). Upgrade it.")
    return trt


def _how_to_install(manifest: Dict[str, Any]) -> str:
    device, otherwise = manifest["device"], "or set PYTHON to an interpreter that has it."
    if manifest["tensorrt"]["module"] == RTX:
        return f"Install it (pip install {RTX_WHEEL}), {otherwise}"
    if importlib.util.find_spec(RTX):
        return f"It has only TensorRT for RTX, whose engines are not for a {device} target. Use the device itself."
    if device.startswith("jetson"):
        return f"Use the {device} itself. There, install it (apt install python3-libnvinfer), {otherwise}"
    return f"Install it (pip install tensorrt-cu12, or tensorrt-cu13 if nvidia-smi shows CUDA 13), {otherwise}"


def version_numbers(version: str) -> Tuple[int, ...]:
    """Major, minor and patch: the numbers that bind an engine."""
    return tuple(int(part) for part in version.split(".")[:3] if part.isdigit())


def product_name(manifest: Dict[str, Any]) -> str:
    return "TensorRT for RTX" if manifest["tensorrt"]["module"] == RTX else "TensorRT"


def new_logger(trt: Any) -> Any:
    """A TensorRT logger that shows warnings, and keeps errors in `errors`: a call that fails only returns None."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: List[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message.strip())
            elif severity == trt.ILogger.Severity.WARNING:
                _log.warning("TensorRT: %s", message.strip())

    return Logger()


def start(kind: Any, logger: Any, manifest: Dict[str, Any], gpu: Optional[Gpu]) -> Any:
    """Make a Builder or a Runtime. If CUDA cannot start, they raise TypeError, and only the logger hears why."""
    try:
        return kind(logger)
    except TypeError:
        advice = "Check that it was built for the driver's CUDA."
        if gpu:
            advice = f"The driver has CUDA {gpu.cuda}. Install the build for that"
            is_jetson = manifest["device"].startswith("jetson")
            advice += (
                ", which comes with JetPack." if is_jetson else f": pip install tensorrt-cu{gpu.cuda.split('.')[0]}"
            )
        raise KilnError(f"{product_name(manifest)} could not start:{quoted(logger.errors)}{advice}") from None


def quoted(errors: List[str]) -> str:
    """TensorRT's last errors, as lines of a message."""
    return "".join(f"\n  {error}" for error in errors[-5:] or ["(it gave no reason)"]) + "\n"


def engine_tensors(engine: Any) -> Dict[str, List[int]]:
    """An engine's inputs and outputs with their shapes, in the order in which `execute_v2` takes them."""
    if hasattr(engine, "num_io_tensors"):
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        return {name: list(engine.get_tensor_shape(name)) for name in names}
    return {engine.get_binding_name(i): list(engine.get_binding_shape(i)) for i in range(engine.num_bindings)}


def check_tensors(what: str, found: Dict[str, List[int]], manifest: Dict[str, Any]) -> None:
    """Require the kit's inputs and outputs. TensorRT may fix a free batch axis whose range is one number."""
    section = manifest["tensorrt"]
    expected = {**section["inputs"], **dict(section["outputs"])}
    allowed = [expected]
    if section["batch"] and section["batch"][0] == section["batch"][2]:
        allowed.append({name: [section["batch"][0], *shape[1:]] for name, shape in expected.items()})
    if found not in allowed:
        raise KilnError(
            f"{what} has the tensors {found}, but the manifest expects {expected}. "
            "Unpack the archive again; if that does not help, try another TensorRT version."
        )
