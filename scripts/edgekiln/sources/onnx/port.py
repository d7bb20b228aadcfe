"""The one input of the user's file, and how a picture is fed to it."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array
from edgekiln.text import shortened

_CHANNELS = (1, 3)
_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.UINT8)


class Port(NamedTuple):
    name: str
    dtype: str
    channels_last: bool
    batch: int
    channels: int
    height: int | None  # None where the file leaves it open
    width: int | None

    def dims(self, width: int, height: int) -> list[int]:
        return [self.batch, *((height, width, self.channels) if self.channels_last else (self.channels, height, width))]


class Normalization(NamedTuple):
    """The file gets (pixel - mean) / std, with one of each a channel, in the order of `color`."""

    color: str
    mean: list[float]
    std: list[float]


def find_port(proto: onnx.ModelProto, name: str, gray: bool) -> Port:
    """`gray` says how many channels there are, where the file leaves that open."""
    constants = {tensor.name for tensor in proto.graph.initializer}
    inputs = [tensor for tensor in proto.graph.input if tensor.name not in constants]
    if len(inputs) != 1:
        raise KilnError(
            f"{name} has {len(inputs)} inputs ({shortened([str(each.name) for each in inputs])}), and edgekiln "
            "builds models whose one input is a picture. Export it with the others as constants."
        )
    declared = inputs[0].type.tensor_type
    dims = [axis.dim_value if axis.dim_value > 0 else None for axis in declared.shape.dim]
    place = f"{name}: its input {inputs[0].name}"
    if declared.elem_type not in _TYPES:
        kind = helper.tensor_dtype_to_string(declared.elem_type) if declared.elem_type else "no tensor"
        raise KilnError(
            f"{place} is {kind.rpartition('.')[2].lower()}. Export it with a float32, float16 or uint8 input."
        )
    last = len(dims) == 4 and dims[3] in _CHANNELS and dims[1] not in _CHANNELS
    if len(dims) != 4 or not (last or dims[1] in (*_CHANNELS, None)):
        shape = " x ".join(str(size or "?") for size in dims) or "no stated shape"
        raise KilnError(
            f"{place} has {shape}, and a picture is batch x channels x height x width, or has its channels last, with "
            "1 or 3 channels. Export a model that takes one picture in that form."
        )
    channels, height, width = (dims[3], *dims[1:3]) if last else dims[1:]
    dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type).name
    return Port(inputs[0].name, dtype, last, dims[0] or 1, channels or (1 if gray else 3), height, width)


def feed(pixels: Array, port: Port, normalization: Normalization) -> Array:
    """Return what the user's own program would give the file, for prepared RGB or grey pixels."""
    ordered = pixels[:, :, ::-1] if normalization.color == "bgr" else pixels
    values = (ordered - np.array(normalization.mean, np.float32)) / np.array(normalization.std, np.float32)
    values = values if port.channels_last else values.transpose(2, 0, 1)
    return np.ascontiguousarray(np.broadcast_to(values, (port.batch, *values.shape)), port.dtype)
