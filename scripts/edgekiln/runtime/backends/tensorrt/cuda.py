"""The little of CUDA's driver API that running an engine takes, through ctypes, so that pycuda is not needed."""

import ctypes
from typing import TYPE_CHECKING, Any

from ...errors import KilnError

if TYPE_CHECKING:
    from ...arrays import Array

_LIBRARY = "libcuda.so.1"
_CAPABILITY_ATTRIBUTES = (75, 76)  # major and minor
_MULTIPROCESSORS = 16


class Gpu:
    """The first visible GPU, which is also the one that TensorRT uses."""

    def __init__(self) -> None:
        try:
            self._driver = ctypes.CDLL(_LIBRARY)
        except OSError:
            raise KilnError(
                f"This machine has no NVIDIA driver ({_LIBRARY} cannot be loaded), and TensorRT needs a GPU here. "
                "Use the machine with the GPU; a container there needs `--gpus all`, or `--runtime nvidia` on a Jetson."
            ) from None
        self._device, self._context = ctypes.c_int(), ctypes.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", ctypes.byref(self._device), 0)
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), self._device)
        self.name = name.value.decode(errors="replace")
        major, minor = (self._number("cuDeviceGetAttribute", key, self._device) for key in _CAPABILITY_ATTRIBUTES)
        self.capability = f"{major}.{minor}"
        self.multiprocessors, size = (
            self._number("cuDeviceGetAttribute", _MULTIPROCESSORS, self._device),
            ctypes.c_size_t(),
        )
        self._call("cuDeviceTotalMem_v2", ctypes.byref(size), self._device)
        self.memory = round(size.value / 2**30)  # GiB. What the system keeps for itself varies a little
        version = self._number("cuDriverGetVersion")
        self.cuda = f"{version // 1000}.{version % 1000 // 10}"

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.capability})"

    @property
    def module(self) -> str:
        """Every Orin has one name, and only these tell an AGX from an NX or a Nano."""
        return f"{self.multiprocessors} multiprocessors, {self.memory} GiB"

    def activate(self) -> None:
        """Share TensorRT's context, the device's primary one, on the calling thread."""
        if not self._context:
            self._call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), self._device)
        self._call("cuCtxSetCurrent", self._context)

    def allocate(self, size: int) -> int:
        address = ctypes.c_uint64()
        self._call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return address.value

    def free(self, address: int) -> None:
        self._driver.cuMemFree_v2(ctypes.c_uint64(address))  # it fails, harmlessly, once the driver is shutting down

    def upload(self, address: int, array: "Array") -> None:
        data, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self._call("cuMemcpyHtoD_v2", ctypes.c_uint64(address), data, size)
        self._call("cuCtxSynchronize")  # a copy from pageable memory may return before it has arrived

    def download(self, array: "Array", address: int) -> None:
        data, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self._call("cuMemcpyDtoH_v2", data, ctypes.c_uint64(address), size)

    def _number(self, function: str, *arguments: Any) -> int:
        value = ctypes.c_int()
        self._call(function, ctypes.byref(value), *arguments)
        return value.value

    def _call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._driver, function)(*arguments)
        if status:
            name = ctypes.c_char_p()
            self._driver.cuGetErrorName(status, ctypes.byref(name))
            raise KilnError(
                f"CUDA's {function} failed with {(name.value or b'error').decode()} ({status}). Check that the GPU is "
                "visible (CUDA_VISIBLE_DEVICES; on a Jetson, the group 'video') and has free memory."
            )
