"""The decoder of an output that is handed on as it is."""

from typing import Any, Dict, Mapping, NamedTuple, Tuple

from ..arrays import Array


class TensorHead(NamedTuple):
    """One output of the user's model. The file that ships gives its values in float32, behind a batch axis."""

    output: str
    name: str  # in the user's file
    shape: Tuple[int, ...]  # in the user's file, for one picture; -1 for an axis whose length depends on the picture
    dtype: str = "float32"
    kind: str = "tensor"

    @property
    def task(self) -> str:
        return "tensors"

    @property
    def tensors(self) -> Tuple[str, ...]:
        return (self.output,)

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict(), shape=list(self.shape))

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "TensorHead":
        return TensorHead(**data)._replace(shape=tuple(data["shape"]))

    def restore(self, output: Array) -> Array:
        """Return the values with the shape and type that the user's file gives them."""
        if -1 not in self.shape:
            output = output.reshape(self.shape)
        elif output.ndim < len(self.shape):
            output = output[None]
        return output.astype(self.dtype)
