"""The devices that a target can name, and their families. All that differs from one device to the next is here."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Family:
    name: str  # its package under devices/, and the name of its default toolchain
    unchecked: str  # for the report: what the build's figures are of, and what they are not of
    keys: tuple[str, ...] = ()  # the keys of a target that only some families take
    compiled: bool = False  # whether a vendor's tool makes the last file, so that a kit comes before the bundle
    takes_onnx: bool = False  # whether `inspect --for` can judge an ONNX file for it, with the family's lint.py
    selftest: str = "selftest"


@dataclass(frozen=True)
class Device:
    family: Family
    precisions: tuple[str, ...]  # the default first
    product: str
    keys: tuple[str, ...] = ()  # beside its family's
    overlays: Mapping[str, int] = field(default_factory=dict)  # DPU: the fingerprint of each design that AMD publishes
    dpu_mhz: int = 300  # DPU: the clock of those designs
    title: str = ""  # TensorRT: what the builder's machine is called in messages
    capability: str | None = None  # TensorRT: the CUDA compute capability that its GPU must have
    workspace: int = 4096  # TensorRT: MiB. A Jetson's GPU shares its memory with the system and the builder
    releases: tuple[str, ...] = ()  # TensorRT: those that it may have, oldest first
    jetpack: str = ""  # TensorRT: the oldest that will do
    caution: str = ""  # said whenever it is chosen

    @property
    def compiled(self) -> bool:
        return self.family.compiled

    def takes(self, key: str) -> bool:
        return key in self.keys or key in self.family.keys


_ON_THIS_CPU = "Your runtime. These figures are from the build machine's CPU."
VITIS = Family(
    "vitis",
    "The xmodel. These figures are of the compiler's input, on a simulated DPU.",
    (
        "toolchain",
        "arch",
        "fingerprint",
        "overlay",
        "quantizer",
        "replace_activations",
        "replace_mish",
        "tuning",
        "split_heads",
        "min_fps",
    ),
    compiled=True,
)
TENSORRT = Family(
    "tensorrt",
    "The engine. These figures are of TensorRT's input, the ONNX file, in onnxruntime.",
    ("toolchain", "outputs", "batch", "workspace"),
    compiled=True,
    takes_onnx=True,
)
UNITY = Family(
    "unity",
    "Unity. These figures are of the ONNX file in onnxruntime, not in Unity's own runtime.",
    takes_onnx=True,
    selftest="SelfTest.cs",
)
ONNX = Family("onnx", _ON_THIS_CPU, ("outputs", "batch"), takes_onnx=True)
TENSORFLOW = Family("tensorflow", _ON_THIS_CPU)

_ZYNQ = {"vitis-2.5": 0x101000016010407, "vitis-3.0": 0x101000056010407}
_DPU = VITIS, ("int8",), "xmodel"
_GPU = TENSORRT, ("fp16", "fp32", "int8"), "TensorRT engine"

DEVICES = {
    "kv260": Device(*_DPU, overlays=_ZYNQ | {"smartcam": 0x101000016010406}),
    "zcu102": Device(*_DPU, overlays=_ZYNQ, dpu_mhz=281),
    "zcu104": Device(*_DPU, overlays=_ZYNQ),
    "ultra96": Device(*_DPU, overlays={"vitis-2.5": 0x101000016010404}, dpu_mhz=287),  # DPU-PYNQ's design
    # The Nano's GPU has no INT8 arithmetic.
    "jetson-nano": Device(
        TENSORRT,
        ("fp16", "fp32"),
        "TensorRT engine",
        title="Jetson Nano",
        capability="5.3",
        workspace=512,
        releases=("8.2",),
        jetpack="4.6.1",
        caution="jetson-nano is the Jetson Nano of 2019. For an Orin Nano, use jetson-orin.",
    ),
    "jetson-xavier": Device(
        *_GPU, title="Jetson Xavier", capability="7.2", workspace=1024, releases=("8.2", "8.5"), jetpack="4.6.1"
    ),
    "jetson-orin": Device(
        *_GPU, title="Jetson Orin", capability="8.7", workspace=1024, releases=("8.5", "10.1", "11"), jetpack="5.1"
    ),
    "jetson-thor": Device(*_GPU, title="Jetson Thor", capability="11.0", releases=("10.1", "11"), jetpack="7.0"),
    "nvidia-gpu": Device(*_GPU, title="machine with the NVIDIA GPU", releases=("10.1", "11")),
    "rtx": Device(
        TENSORRT,
        ("fp16", "fp32", "int8"),
        "TensorRT for RTX engine",
        ("compute_capabilities",),
        title="RTX card",
        releases=("for RTX",),
    ),
    "unity-barracuda": Device(UNITY, ("fp32",), "ONNX file for Unity"),
    "unity-sentis": Device(UNITY, ("fp32",), "ONNX file for Unity"),
    "onnx": Device(ONNX, ("fp32", "fp16", "int8"), "ONNX file"),
    "tensorflow": Device(TENSORFLOW, ("fp32",), "Keras .h5 and frozen .pb"),
}
FAMILIES = {device.family.name: device.family for device in DEVICES.values()}
