"""The devices that a target can name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    family: str  # the package under devices/ that knows it
    precisions: tuple[str, ...]  # the default first
    product: str

    @property
    def compiled(self) -> bool:
        """Whether a vendor's tool makes the last file, so that the target has a kit before its bundle."""
        return self.family in ("vitis", "tensorrt")


_DPU = Device("vitis", ("int8",), "xmodel")
_TENSORRT = Device("tensorrt", ("fp16", "fp32", "int8"), "TensorRT engine")
_UNITY = Device("unity", ("fp32",), "ONNX file for Unity")

DEVICES = {
    "kv260": _DPU,
    "zcu102": _DPU,
    "zcu104": _DPU,
    "ultra96": _DPU,
    "jetson-nano": Device("tensorrt", ("fp16", "fp32"), "TensorRT engine"),
    "jetson-xavier": _TENSORRT,
    "jetson-orin": _TENSORRT,
    "nvidia-gpu": _TENSORRT,
    "rtx": Device("tensorrt", ("fp16", "fp32", "int8"), "TensorRT for RTX engine"),
    "unity-barracuda": _UNITY,
    "unity-sentis": _UNITY,
    "onnx": Device("onnx", ("fp32", "fp16", "int8"), "ONNX file"),
    "tensorflow": Device("tensorflow", ("fp32",), "Keras .h5 and frozen .pb"),
}
