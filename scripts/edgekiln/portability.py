"""Holds the numerical libraries to one set of kernels, so that every x86-64 CPU with AVX2 gives the same bytes.

Each library chooses its kernels as it is loaded. onnxruntime has no such switch: see `formats.onnx.session`.
"""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

_NEEDED = {"avx2", "fma"}
_SKYLAKE = {"avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl"}
_SETTINGS = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENCV_IPP": "avx2",
}


def pin_kernels() -> None:
    """Call this before numpy or OpenCV is imported."""
    if is_portable():
        os.environ.pop("NPY_ENABLE_CPU_FEATURES", None)
        os.environ.update(_SETTINGS)
        if _features() >= _SKYLAKE:  # OpenCV complains when told to do without what the CPU lacks
            os.environ["OPENCV_CPU_DISABLE"] = "AVX512-SKX"


def is_portable() -> bool:
    return _features() >= _NEEDED


def describe_cpu() -> str:
    """Return the architecture, and the features by which libraries choose their kernels."""
    vector = (name for name in _features() if re.match("avx|amx|fma|sse4|asimd|sve|i8mm|bf16", name))
    return " ".join([platform.machine(), *sorted(vector)])


@cache
def _features() -> frozenset[str]:
    with suppress(OSError):
        if listed := re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return frozenset(listed[1].split())
    return frozenset()
