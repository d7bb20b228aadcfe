"""Python values to and from the messages of a GraphDef. tensorboard ships those without TensorFlow's weight."""

from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import attr_value_pb2, graph_pb2, types_pb2

from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array

GraphDef = graph_pb2.GraphDef
FLOAT = attr_value_pb2.AttrValue(type=types_pb2.DT_FLOAT)
INT32 = attr_value_pb2.AttrValue(type=types_pb2.DT_INT32)


def attribute(value: Any) -> Any:
    if isinstance(value, attr_value_pb2.AttrValue):
        return value
    if isinstance(value, str):
        return attr_value_pb2.AttrValue(s=value.encode())
    if isinstance(value, list):
        return attr_value_pb2.AttrValue(list={"i": value})
    return attr_value_pb2.AttrValue(**{{bool: "b", int: "i", float: "f"}[type(value)]: value})


def shape_attribute(shape: tuple[int, ...]) -> Any:
    return attr_value_pb2.AttrValue(shape={"dim": [{"size": size} for size in shape]})


def tensor_attribute(values: Array) -> Any:
    """Integers become int32, and all else float32."""
    whole = values.dtype.kind == "i"
    result = attr_value_pb2.AttrValue()
    result.tensor.dtype = (INT32 if whole else FLOAT).type
    result.tensor.tensor_shape.CopyFrom(shape_attribute(values.shape).shape)
    if whole and not values.shape:
        result.tensor.int_val.append(int(values))  # where AMD's compiler looks for a concat's axis
    else:
        result.tensor.tensor_content = values.astype("<i4" if whole else "<f4").tobytes()
    return result


def constant_value(node: Any) -> Array:
    """The array of a Const. TensorFlow may store an array of equal values as one of them."""
    tensor = node.attr["value"].tensor
    dtype = {FLOAT.type: "<f4", INT32.type: "<i4"}[tensor.dtype]
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, dtype).reshape(shape)
    listed = np.array(list(tensor.float_val or tensor.int_val) or [0], dtype)
    return np.broadcast_to(listed[0], shape) if listed.size == 1 else listed.reshape(shape)


def to_bytes(graph: Any) -> bytes:
    """Attributes are a map, whose order is otherwise left to chance."""
    return bytes(graph.SerializeToString(deterministic=True))


def read_graphdef(path: Path) -> Any:
    try:
        graph = GraphDef.FromString(path.read_bytes())
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}.") from None
    except DecodeError:
        graph = GraphDef()
    if not graph.node:
        raise KilnError(f"{path} is not a TensorFlow GraphDef, or it is cut short. Make or copy it again.")
    return graph
