"""Builds a kit's engine, with TensorRT 8.2 to 11 or TensorRT for RTX.

Precision is in the ONNX file, as float16 weights or Q/DQ nodes. TensorRT 11 and TensorRT for RTX follow the file.
Earlier versions also need a flag that allows it.
"""

import logging
import platform
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

from ...errors import KilnError
from .cuda import Gpu
from .nvinfer import RTX, check_tensors, engine_tensors, import_tensorrt, new_logger, product_name, quoted, start

TIMING_CACHE = "timing.cache"
# With INT8, the layers that have no Q/DQ may as well be fast.
_FLAGS = {"fp32": [], "fp16": ["FP16"], "int8": ["FP16", "INT8"]}
_log = logging.getLogger(__name__)


def tool_identity(manifest: Dict[str, Any]) -> str:
    return _identity(manifest, *_find_tools(manifest))


def compile_kit(folder: Path, manifest: Dict[str, Any], scratch: Path) -> Dict[str, Any]:
    trt, gpu = _find_tools(manifest)
    section = manifest["tensorrt"]
    _log.info("Building %s in %s with %s", section["engine"], manifest["precision"], _identity(manifest, trt, gpu))
    logger = new_logger(trt)
    builder = start(trt.Builder, logger, manifest, gpu)
    network = builder.create_network(_network_flags(trt))
    parser = trt.OnnxParser(network, logger)  # it owns the weights, so it must outlive the build
    _parse(parser, folder / manifest["model_file"])
    _check_network(trt, network, manifest)

    config = builder.create_builder_config()
    flags = _allow_precision(trt, builder, network, config, manifest)
    _limit_workspace(trt, config, section["workspace"])
    if section["batch"]:
        _add_batch_range(builder, config, section)
    if gpu:
        cache = _load_timing_cache(config, folder / TIMING_CACHE)
    else:
        _choose_rtx_cards(trt, config, section["compute_capabilities"])

    del logger.errors[:]
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise KilnError(
            f"{product_name(manifest)} could not build {manifest['model_file']}:{quoted(logger.errors)}"
            f"If that is about memory, free some, or change the target's `workspace` (now {section['workspace']} MiB)."
        )
    _write(scratch / "out" / section["engine"], plan)
    checked = ["the parsed network's inputs and outputs"]
    if gpu:  # with no GPU, an engine can be built but not loaded
        _write(scratch / "out" / TIMING_CACHE, cache.serialize())
        _check_engine(trt, logger, plan, manifest)
        checked.append("the loaded engine's inputs and outputs")
    return {
        "file": section["engine"],
        "tool": product_name(manifest),
        "version": trt.__version__,
        "machine": platform.machine(),
        "gpu": {"name": gpu.name, "capability": gpu.capability, "cuda": gpu.cuda, "module": gpu.module}
        if gpu
        else None,
        "flags": flags,
        "checked": checked,
    }


def _find_tools(manifest: Dict[str, Any]) -> Tuple[Any, Optional[Gpu]]:
    trt = import_tensorrt(manifest)
    if manifest["tensorrt"]["module"] == RTX:
        return trt, None
    gpu, wanted = Gpu(), manifest["tensorrt"]["compute_capabilities"]
    if wanted and gpu.capability not in wanted:
        raise KilnError(
            f"{manifest['target']} is for a {manifest['device']} (compute capability {wanted[0]}), but this machine "
            f"has {gpu}. An engine runs only on the kind of GPU that built it. "
            f"Compile on the {manifest['device']}, or change the target's `device`."
            + " An Orin Nano is a `jetson-orin`."
            * (manifest["device"] == "jetson-nano" and gpu.capability == "8.7")
        )
    return trt, gpu


def _identity(manifest: Dict[str, Any], trt: Any, gpu: Optional[Gpu]) -> str:
    tool = f"{product_name(manifest)} {trt.__version__} on {platform.machine()}"
    return f"{tool}, {gpu}, {gpu.module}, CUDA {gpu.cuda}" if gpu else tool


def _network_flags(trt: Any) -> int:
    """TensorRT 8 must be told that shapes include the batch. Later versions know no other way."""
    explicit_batch = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    return 0 if explicit_batch is None else 1 << int(explicit_batch)


def _parse(parser: Any, path: Path) -> None:
    if not parser.parse(path.read_bytes()):
        errors = [str(parser.get_error(index)) for index in range(parser.num_errors)]
        raise KilnError(f"TensorRT cannot read {path.name}:{quoted(errors)}Try a later TensorRT, or another precision.")


def _check_network(trt: Any, network: Any, manifest: Dict[str, Any]) -> None:
    tensors = [network.get_input(index) for index in range(network.num_inputs)]
    tensors += [network.get_output(index) for index in range(network.num_outputs)]
    check_tensors("The parsed network", {tensor.name: list(tensor.shape) for tensor in tensors}, manifest)
    for tensor in tensors:
        if tensor.dtype != trt.float32:
            raise KilnError(f"TensorRT reads {tensor.name} as {tensor.dtype}, not float32. Try another version.")


def _allow_precision(trt: Any, builder: Any, network: Any, config: Any, manifest: Dict[str, Any]) -> List[str]:
    if not hasattr(trt.BuilderFlag, "FP16") or manifest["tensorrt"]["module"] == RTX:
        return []
    flags, scope = list(_FLAGS[manifest["precision"]]), manifest["tensorrt"]["float32_scope"]
    if "INT8" in flags and not builder.platform_has_fast_int8:
        raise KilnError("This GPU has no INT8 arithmetic. Set the target's `precision` to fp16.")
    if flags and scope:
        _keep_float32(trt, network, scope)
        flags.append("PREFER_PRECISION_CONSTRAINTS")
    for flag in flags:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    return flags


def _keep_float32(trt: Any, network: Any, scope: str) -> None:
    """The FP16 flag lets any layer narrow, but float16 holds a coordinate past 512 to half a pixel only."""
    kinds = [
        getattr(trt.LayerType, name) for name in ("ELEMENTWISE", "UNARY", "ACTIVATION", "CONCATENATION", "SHUFFLE")
    ]
    for layer in (network.get_layer(index) for index in range(network.num_layers)):
        if layer.name.startswith(scope) and layer.type in kinds and layer.get_output(0).dtype == trt.float32:
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)


def _limit_workspace(trt: Any, config: Any, mebibytes: int) -> None:
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, mebibytes << 20)
    else:
        config.max_workspace_size = mebibytes << 20


def _add_batch_range(builder: Any, config: Any, section: Dict[str, Any]) -> None:
    profile = builder.create_optimization_profile()
    for name, shape in section["inputs"].items():
        profile.set_shape(name, *((batch, *shape[1:]) for batch in section["batch"]))
    config.add_optimization_profile(profile)


def _load_timing_cache(config: Any, path: Path) -> Any:
    if path.is_file():
        cache = config.create_timing_cache(path.read_bytes())
        if cache is not None and config.set_timing_cache(cache, ignore_mismatch=False):
            _log.info("Using the kernel timings in %s", path.name)
            return cache
        _log.info("Ignoring %s, which is from another GPU or TensorRT version", path.name)
    cache = config.create_timing_cache(b"")
    config.set_timing_cache(cache, ignore_mismatch=False)
    return cache


def _choose_rtx_cards(trt: Any, config: Any, capabilities: List[str]) -> None:
    if capabilities:
        config.num_compute_capabilities = len(capabilities)
    for index, capability in enumerate(capabilities):
        value = getattr(trt.ComputeCapability, "SM" + capability.replace(".", ""), None)
        if value is None or not config.set_compute_capability(value, index):
            raise KilnError(f"TensorRT for RTX {trt.__version__} has no compute capability {capability}. Upgrade it.")


def _check_engine(trt: Any, logger: Any, plan: Any, manifest: Dict[str, Any]) -> None:
    runtime = start(trt.Runtime, logger, manifest, None)
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise KilnError(f"TensorRT cannot load the engine that it built:{quoted(logger.errors)}Free memory, and retry.")
    check_tensors("The engine", engine_tensors(engine), manifest)


def _write(path: Path, memory: Any) -> None:
    path.write_bytes(memoryview(memory))
