"""Runs a bundle's engine, in TensorRT 8.2 to 11 or TensorRT for RTX."""

import logging
import platform
import weakref
from pathlib import Path
from typing import Any, Dict, List

import numpy as np

from ...arrays import Array, Network
from ...errors import KilnError
from ...tasks.pictures import to_float
from .cuda import Gpu
from .nvinfer import (
    RTX,
    check_tensors,
    engine_tensors,
    import_tensorrt,
    new_logger,
    product_name,
    quoted,
    start,
    version_numbers,
)

_COMPILE_AGAIN = "Run ./compile on this machine to build the engine again."
_log = logging.getLogger(__name__)


def open_backend(folder: Path, manifest: Dict[str, Any]) -> Network:
    trt, gpu = import_tensorrt(manifest), Gpu()
    if manifest["tensorrt"]["module"] == RTX:
        _check_rtx_card(gpu, manifest)
    else:
        _check_builder_is_alike(trt, gpu, manifest)
    return _Engine(trt, gpu, folder / manifest["compiled"]["file"], manifest)


def _check_builder_is_alike(trt: Any, gpu: Gpu, manifest: Dict[str, Any]) -> None:
    built = manifest["compiled"]
    if gpu.capability != built["gpu"]["capability"] or platform.machine() != built["machine"]:
        wanted = manifest["tensorrt"]["compute_capabilities"]
        advice = "Build a target for this device." if wanted and gpu.capability not in wanted else _COMPILE_AGAIN
        raise KilnError(
            f"{built['file']} was built on {built['gpu']['name']} (compute capability {built['gpu']['capability']}), "
            f"{built['machine']}, but this machine has {gpu}, {platform.machine()}. "
            f"An engine runs only on the kind of machine that built it. {advice}"
        )
    if version_numbers(trt.__version__) != version_numbers(built["version"]):
        raise KilnError(
            f"{built['file']} was built with TensorRT {built['version']}, but this machine has {trt.__version__}. "
            f"An engine loads only in the version that built it. {_COMPILE_AGAIN}"
        )
    if gpu.name != built["gpu"]["name"]:
        _log.warning("The engine was tuned on %s, not on this %s. %s", built["gpu"]["name"], gpu.name, _COMPILE_AGAIN)
    elif gpu.module != built["gpu"].get("module", gpu.module):
        _log.warning(
            "The engine was tuned for %s, and this has %s. %s", built["gpu"]["module"], gpu.module, _COMPILE_AGAIN
        )


def _check_rtx_card(gpu: Gpu, manifest: Dict[str, Any]) -> None:
    chosen = manifest["tensorrt"]["compute_capabilities"]
    by_default = gpu.capability in ("8.0", "8.6", "8.9") or version_numbers(gpu.capability) >= (12, 0)
    if not (gpu.capability in chosen if chosen else by_default):
        raise KilnError(
            f"{manifest['compiled']['file']} is for compute capability "
            f"{', '.join(chosen) or '8.0, 8.6, 8.9, 12.0 and later'}, but this machine has {gpu}. For an RTX card, "
            "add it to the target's `compute_capabilities`. For another GPU, use `device: nvidia-gpu` or a Jetson."
        )


class _Engine:
    def __init__(self, trt: Any, gpu: Gpu, path: Path, manifest: Dict[str, Any]) -> None:
        gpu.activate()
        self.gpu, self.logger = gpu, new_logger(trt)
        self.runtime = start(trt.Runtime, self.logger, manifest, gpu)
        self.engine = self.runtime.deserialize_cuda_engine(path.read_bytes())
        self.context: Any = None if self.engine is None else self.engine.create_execution_context()
        if self.context is None:
            raise KilnError(
                f"{product_name(manifest)} {trt.__version__} cannot load {path.name}, which version "
                f"{manifest['compiled']['version']} built:{quoted(self.logger.errors)}{_COMPILE_AGAIN}"
            )
        tensors = engine_tensors(self.engine)
        check_tensors(path.name, tensors, manifest)

        section = manifest["tensorrt"]
        (self.input,) = section["inputs"]
        self.outputs = [name for name, _ in section["outputs"]]
        self.batch = section["batch"][0] if section["batch"] else 1
        self.shapes = {name: shape[1:] for name, shape in tensors.items()}
        if tensors[self.input][0] == -1:
            shape = (self.batch, *self.shapes[self.input])
            if hasattr(self.context, "set_input_shape"):
                self.context.set_input_shape(self.input, shape)
            else:
                self.context.set_binding_shape(list(tensors).index(self.input), shape)
        self.addresses = {name: self._allocate(shape) for name, shape in self.shapes.items()}

    def _allocate(self, shape: List[int]) -> int:
        address = self.gpu.allocate(self.batch * int(np.prod(shape)) * np.dtype(np.float32).itemsize)
        weakref.finalize(self, self.gpu.free, address)
        return address

    def __call__(self, pixels: Array) -> List[Array]:
        """An engine that takes no fewer than several pictures is given copies of this one."""
        self.gpu.activate()
        self.gpu.upload(self.addresses[self.input], np.repeat(to_float(pixels), self.batch, axis=0))
        if not self.context.execute_v2(list(self.addresses.values())):
            raise KilnError(f"TensorRT could not run the engine:{quoted(self.logger.errors)}{_COMPILE_AGAIN}")
        outputs = [np.empty(self.shapes[name], np.float32) for name in self.outputs]
        for name, output in zip(self.outputs, outputs):
            self.gpu.download(output, self.addresses[name])
        return outputs
