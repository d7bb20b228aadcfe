"""Runs an ONNX bundle in onnxruntime."""

from pathlib import Path
from typing import Any, Dict

from ...arrays import Network
from ...errors import KilnError, cannot_import
from ...tasks.pictures import to_float

_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


def open_backend(folder: Path, manifest: Dict[str, Any]) -> Network:
    try:
        import onnxruntime
    except ImportError as error:
        raise cannot_import("onnxruntime", error, "pip install onnxruntime") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Integer kernels saturate on x86 CPUs without VNNI. In float, Q/DQ means the same everywhere, as in the build.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
    path = folder / manifest["model_file"]
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=providers)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise KilnError(
            f"onnxruntime {onnxruntime.__version__} cannot load {path}: {error}\n"
            "Run ./selftest to check the files. If they are whole, upgrade onnxruntime."
        ) from None
    name = session.get_inputs()[0].name
    return lambda pixels: [output[0] for output in session.run(None, {name: to_float(pixels)})]
