"""One ONNX node, as the function that translates it sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from edgekiln.formats.graphdef.carried.algebra import Algebra, Tensor, Value
from edgekiln.runtime.arrays import Array


class UnsupportedFormError(Exception):
    """The operator is in the table, but not in this form. The message completes "Conv ...", as in "with a bias"."""


@dataclass(frozen=True)
class Call:
    node: onnx.NodeProto
    inputs: list[Value | None]  # None for one that is left out
    algebra: Algebra

    @property
    def source(self) -> Tensor:
        """The first input."""
        return self.algebra.as_tensor(self.value(0))

    @property
    def values(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def value(self, index: int) -> Value:
        value = self.inputs[index]
        assert value is not None
        return value

    def constant(self, index: int, default: Any = None) -> Array:
        value = self.value(index) if self.has(index) else np.asarray(default)
        if isinstance(value, Tensor):
            raise UnsupportedFormError(f"whose input {index + 1} depends on the picture")
        return value

    def attribute(self, name: str, default: Any = None) -> Any:
        found = (onnx.helper.get_attribute_value(each) for each in self.node.attribute if each.name == name)
        value = next(found, default)
        return value.decode() if isinstance(value, bytes) else value

    def choice(self, name: str, *allowed: Any) -> Any:
        """Return an attribute, which must have one of these values. The first is its default."""
        value = self.attribute(name, allowed[0])
        if value not in allowed:
            raise UnsupportedFormError(f"with {name}={value}")
        return value

    def axes(self, index: int) -> list[int]:
        """Return the `axes`, which later opsets give as the input at `index`."""
        return list(self.attribute("axes") or self.constant(index, []).ravel().tolist())


Operator = Callable[[Call], Value | list[Tensor]]
