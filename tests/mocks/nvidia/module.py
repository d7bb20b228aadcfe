"""A mock of the `tensorrt` and `tensorrt_rtx` modules, for Python 3.6 and later. It makes no real engine.

MOCK_TENSORRT is its version. It has only the names of that generation, as in python/src/infer/pyCore.cpp on
NVIDIA's release branches, and like TensorRT it fails by logging and returning None. A plan is a line of JSON with the
build's settings, then the ONNX file, which onnxruntime runs. MOCK_FAULT is `memory`, `parse`, `load`, `hang` or
`old-driver`.
"""

import ctypes
import enum
import json
import os
import pickle
import subprocess
import time
from types import SimpleNamespace

__version__ = os.environ["MOCK_TENSORRT"]
_RTX = __name__ == "tensorrt_rtx"
_GENERATION = (11, 0) if _RTX else tuple(map(int, __version__.split(".")[:2]))
_BINDINGS, _TENSORS, _FLAGS = _GENERATION < (10, 0), _GENERATION >= (8, 5), _GENERATION < (11, 0)
_CAPABILITY, _FAULT = os.environ.get("MOCK_CAPABILITY"), os.environ.get("MOCK_FAULT")
_BOUND_TO = [__version__, None if _RTX else _CAPABILITY]
_NEWEST_OPSET = 13 if _GENERATION < (8, 4) else 17 if _BINDINGS else 20

DataType = enum.Enum("DataType", {"FLOAT": 1, "INT8": 3, "INT32": 7, "HALF": 10})  # by ONNX's numbers
float32 = DataType.FLOAT
LayerType = enum.Enum("LayerType", "ACTIVATION ELEMENTWISE UNARY SHUFFLE CONCATENATION")
BuilderFlag = enum.Enum("BuilderFlag", "TF32" + " FP16 INT8 PREFER_PRECISION_CONSTRAINTS" * _FLAGS)
NetworkDefinitionCreationFlag = enum.IntEnum(
    "NetworkDefinitionCreationFlag",
    [("EXPLICIT_BATCH", 0)] * _FLAGS + [("STRONGLY_TYPED", int(_FLAGS))] * (not _BINDINGS),
)
if _TENSORS:
    MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
if _RTX:
    ComputeCapability = enum.Enum("ComputeCapability", "SM75 SM80 SM86 SM89 SM120 SM121")
_LAYERS = {"Sigmoid": LayerType.ACTIVATION, "Exp": LayerType.UNARY}
_LAYERS.update(dict.fromkeys(["Add", "Sub", "Mul", "Min"], LayerType.ELEMENTWISE))


def _work(job, *arguments):
    command = [os.environ["MOCK_HOST_PYTHON"], "-I", os.environ["MOCK_WORKER"]]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps((job, arguments), protocol=3)))


class ILogger:
    Severity = enum.IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)

    def __init__(self):
        self._ready = True


def _fail(logger, message):
    logger.log(ILogger.Severity.ERROR, message)


class _Layer:
    def __init__(self, name, op, dtype):
        self.name, self.type, self.precision = name, _LAYERS.get(op, LayerType.SHUFFLE), None
        self._op, self._dtype = op, DataType(dtype)

    def get_output(self, index):
        return SimpleNamespace(dtype=self._dtype)

    def set_output_type(self, index, dtype):
        assert self._dtype is not DataType.INT32, "an index cannot be a float"


class _Network:
    def __init__(self, flags):
        self._explicit = not _BINDINGS or flags & 1
        self._strong = not _FLAGS or flags & 2

    def _load(self, model):
        self._model, self._facts = model, _work("describe", model)
        inputs, outputs = (
            [SimpleNamespace(name=name, dtype=DataType(kind), shape=tuple(shape)) for name, kind, shape in group]
            for group in (self._facts["inputs"], self._facts["outputs"])
        )
        self._layers = [_Layer(*node) for node in self._facts["nodes"]]
        self.num_inputs, self.num_outputs, self.num_layers = len(inputs), len(outputs), len(self._layers)
        self.get_input, self.get_output = inputs.__getitem__, outputs.__getitem__
        self.get_layer = self._layers.__getitem__


class OnnxParser:
    def __init__(self, network, logger):
        self._network, self._errors = network, []
        self.get_error = self._errors.__getitem__

    def parse(self, model):
        self._network._load(model)
        if not self._network._explicit:
            self._errors.append("the ONNX parser only supports networks with an explicit batch dimension")
        if self._network._facts["opset"] > _NEWEST_OPSET or _FAULT == "parse":
            self._errors.append("In node 3 (parseGraph): UNSUPPORTED_NODE: No importer registered")
        self.num_errors = len(self._errors)
        return not self._errors

    def __del__(self):
        self._network._model = None  # the parser owns the weights


class _Profile:
    def set_shape(self, input, min, opt, max):
        self._name, self._shapes = input, [list(min), list(opt), list(max)]


class _TimingCache:
    def __init__(self, data):
        self._data = bytes(data)

    def serialize(self):
        return memoryview(json.dumps(_BOUND_TO).encode())


class _Config:
    __slots__ = (
        "_cache",
        "_cards",
        "_flags",
        "_profile",
        "_workspace",
        *["max_workspace_size"] * _BINDINGS,
        *["num_compute_capabilities"] * _RTX,
    )

    def __init__(self):
        self._flags, self._cards, self._profile, self._cache, self._workspace = set(), [], None, None, None

    def set_flag(self, flag):
        self._flags.add(BuilderFlag(flag).name)

    def add_optimization_profile(self, profile):
        self._profile = profile
        return 0

    def create_timing_cache(self, serialized_timing_cache):
        return _TimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        fits = ignore_mismatch or cache._data in (b"", cache.serialize())
        self._cache = cache if fits else self._cache
        return fits

    if _TENSORS:

        def set_memory_pool_limit(self, pool, pool_size):
            self._workspace = {MemoryPoolType.WORKSPACE: pool_size}[pool]

    if _RTX:

        def set_compute_capability(self, compute_capability, index):
            self._cards.append(compute_capability.name)
            return index < self.num_compute_capabilities


def _start_cuda(logger):
    if _FAULT == "old-driver":
        _fail(logger, "createInferRuntime: CUDA initialization failure with error: 35.")
        raise TypeError("pybind11::init(): factory function returned nullptr")


class Builder:
    def __init__(self, logger):
        _start_cuda(logger)
        assert logger._ready, "ILogger.__init__() must be called when overriding __init__"
        self._logger = logger
        self.create_network, self.create_builder_config = _Network, _Config
        self.create_optimization_profile = _Profile
        if _FLAGS:
            self.platform_has_fast_int8 = _CAPABILITY not in ("5.3", "6.0", "6.2")

    def build_serialized_network(self, network, config):
        workspace = config._workspace or getattr(config, "max_workspace_size", 0)
        if _FAULT == "hang":
            print("timing kernels", flush=True)
            time.sleep(600)
        fault = self._fault(network, config, workspace)
        if fault:
            return _fail(self._logger, fault)
        settings = {
            "bound_to": _BOUND_TO,
            "flags": sorted(config._flags),
            "workspace": workspace,
            "profile": config._profile and config._profile._shapes,
            "cards": config._cards,
            "warm_cache": bool(config._cache and config._cache._data),
            "float32_layers": [layer.name for layer in network._layers if layer.precision is float32],
            # An engine need not list its outputs in the file's order.
            "tensors": network._facts["inputs"] + network._facts["outputs"][::-1],
        }
        return memoryview(json.dumps(settings).encode() + b"\n" + network._model)

    def _fault(self, network, config, workspace):
        ((name, _, shape),) = network._facts["inputs"]
        allowed = {"FP16", "INT8"} if network._strong else config._flags
        if network._strong and config._flags & {"FP16", "INT8"}:
            return "API Usage Error: precision flags cannot be used with a strongly typed network"
        if any(layer._dtype is DataType.HALF for layer in network._layers) and "FP16" not in allowed:
            return "fp16 precision has been set for a layer or layer output, but fp16 is not configured in the builder"
        if any(layer._op == "QuantizeLinear" for layer in network._layers) and "INT8" not in allowed:
            return "Int8 precision has been set for a layer or layer output, but int8 is not configured in the builder"
        if shape[0] == -1 and not (config._profile and config._profile._name == name):
            return "Network has dynamic or shape inputs, but no optimization profile has been defined."
        if _FAULT == "memory" or (workspace < 1 << 20 and not _TENSORS):
            return "Could not find any implementation for node. Try increasing the workspace size."
        return None


class Runtime:
    def __init__(self, logger):
        _start_cuda(logger)
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        head, _, model = bytes(serialized_engine).partition(b"\n")
        if _FAULT == "load" or not head.startswith(b"{") or json.loads(head.decode())["bound_to"] != _BOUND_TO:
            return _fail(self._logger, "Serialization assertion failed. Version tag does not match.")
        return _Engine(json.loads(head.decode()), model, self._logger)


class _Engine:
    def __init__(self, settings, model, logger):
        self._settings, self._model, self._logger = settings, model, logger
        self._names = [name for name, _, _ in settings["tensors"]]
        self._shapes = [tuple(shape) for _, _, shape in settings["tensors"]]
        if _BINDINGS:
            self.num_bindings = len(self._names)
            self.get_binding_name, self.get_binding_shape = self._names.__getitem__, self._shapes.__getitem__
        if _TENSORS:
            self.num_io_tensors, self.get_tensor_name = len(self._names), self._names.__getitem__
            self.get_tensor_shape = lambda name: self._shapes[self._names.index(name)]

    def create_execution_context(self):
        return _Context(self)


class _Context:
    def __init__(self, engine):
        self._engine, self._shape = engine, engine._shapes[0]
        if _BINDINGS:
            self.set_binding_shape = self._set_shape
        if _TENSORS:
            self.set_input_shape = lambda name, shape: self._set_shape(engine._names.index(name), shape)

    def _set_shape(self, binding, shape):
        least, _, most = self._engine._settings["profile"]
        fits = binding == 0 and least[0] <= shape[0] <= most[0] and list(shape[1:]) == least[1:]
        self._shape = tuple(shape) if fits else self._shape
        return fits

    def execute_v2(self, bindings):
        names = self._engine._names
        if self._shape[0] == -1 or len(bindings) != len(names):
            _fail(self._engine._logger, "Parameter check failed: allInputDimensionsSpecified")
            return False
        batch, channels, height, width = self._shape
        size = 4 * batch * channels * height * width
        assert _room(bindings[0]) >= size, "an illegal memory access"
        results = _work("run", self._engine._model, names[0], self._shape, ctypes.string_at(bindings[0], size))
        for name, data in results.items():
            assert _room(bindings[names.index(name)]) >= len(data), "an illegal memory access"
            ctypes.memmove(bindings[names.index(name)], data, len(data))
        return True


def _room(address):
    """The size of a block of the mock driver's memory."""
    return ctypes.c_size_t.from_address(address - 2 * ctypes.sizeof(ctypes.c_size_t)).value
