"""The decoder of an output that is handed on as it is."""

from typing import Any, Dict, Mapping, NamedTuple, Tuple

import numpy as np

from ..arrays import Array


class TensorHead(NamedTuple):
    """One output of the user's model. The file that ships gives its values in float32, behind a batch axis."""

    output: str
    name: str  # in the user's file
    shape: Tuple[int, ...]  # in the user's file, for one picture; -1 for an axis whose length depends on the picture
    dtype: str = "float32"
    ranked: bool = False  # its rows were chosen by score, as by TopK or NMS, so close scores change places
    kind: str = "tensor"

    @property
    def task(self) -> str:
        return "tensors"

    @property
    def tensors(self) -> Tuple[str, ...]:
        return (self.output,)

    @property
    def is_list(self) -> bool:
        """Whether its length depends on the picture."""
        return -1 in self.shape

    @property
    def is_unordered(self) -> bool:
        """Whether a row has no fixed place in it."""
        return self.is_list or self.ranked

    @property
    def is_categorical(self) -> bool:
        """Whether its values name things, as after an ArgMax. Bytes are taken for a picture's levels."""
        return self.dtype in ("int32", "int64") and not self.is_unordered

    def fits(self, output: Array) -> bool:
        """Return whether a network's output has this head's shape, but for a batch axis."""
        if not self.is_list:
            return bool(output.size == np.prod(self.shape))
        shape = output.shape if output.ndim == len(self.shape) else (1, *output.shape)
        return len(shape) == len(self.shape) and all(own in (-1, other) for own, other in zip(self.shape, shape))

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict(), shape=list(self.shape))

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "TensorHead":
        return TensorHead(**data)._replace(shape=tuple(data["shape"]))

    def restore(self, output: Array) -> Array:
        """Return the values with the shape and type that the user's file gives them."""
        if not self.is_list:
            output = output.reshape(self.shape)
        elif output.ndim < len(self.shape):
            output = output[None]
        return output.astype(self.dtype)
