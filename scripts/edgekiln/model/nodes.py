"""The kinds of node. Each makes one tensor, which has the node's name. Batch-norm is always folded in."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import numpy as np

from edgekiln.model.activations import LINEAR, Activation
from edgekiln.runtime.arrays import Array


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"


class Pads(NamedTuple):
    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0


class Gain(Enum):
    """What a node, short of its activation, does with a positive gain on each channel of its inputs."""

    ABSORBS = auto()  # its weights can undo the gain, and give its outputs any other
    COMMUTES = auto()  # each output channel has the gain of the one input channel that it comes from
    COMMUTES_IF_EQUAL = auto()  # the same, if all inputs have the same gains
    COMMUTES_WITH_FIRST = auto()  # the same for the first input; the others must keep their scale
    BLOCKS = auto()  # its inputs and its output must keep their scale


class Grid(Enum):
    """Whether a node's output can lie on the INT8 grid of its inputs."""

    OWN = auto()  # it needs a grid of its own
    SAME_RANGE = auto()  # its values stay within their range, and fall between their steps
    SAME_VALUES = auto()  # it only moves values, so rounding after it equals rounding before it


@dataclass(frozen=True, kw_only=True, eq=False)
class Node:
    """Each kind declares `gain` and `grid`. There is no default, since a wrong one would spoil a model in silence."""

    gain: ClassVar[Gain]
    grid: ClassVar[Grid]

    name: str
    inputs: tuple[str, ...]
    activation: Activation = LINEAR  # only Conv, ConvTranspose, Add, Mul and Activate have any other
    line: int = 0  # of the source file, for messages; 0 where the source has no lines

    def __init_subclass__(cls, abstract: bool = False) -> None:
        if missing := [fact for fact in ("gain", "grid") if not abstract and fact not in vars(cls)]:
            raise TypeError(f"The node kind {cls.__name__} must declare {' and '.join(missing)}.")

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class Window(Node, abstract=True):
    """A node that slides a window over its input."""

    stride: tuple[int, int] = (1, 1)  # down, across
    pads: Pads = Pads()  # noqa: RUF009

    @property
    def span(self) -> tuple[int, int]:
        """The height and width that the window covers."""
        raise NotImplementedError

    def shape(self, *inputs: Shape) -> Shape:
        channels, height, width = inputs[0]
        return Shape(
            channels,
            (height + self.pads.top + self.pads.bottom - self.span[0]) // self.stride[0] + 1,
            (width + self.pads.left + self.pads.right - self.span[1]) // self.stride[1] + 1,
        )

    def used_pads(self, source: Shape) -> Pads:
        """The padding that a window really reaches. A stride can leave the last row and column unused."""
        _, rows, columns = self.shape(source)
        bottom = (rows - 1) * self.stride[0] + self.span[0] - self.pads.top - source.height
        right = (columns - 1) * self.stride[1] + self.span[1] - self.pads.left - source.width
        return self.pads._replace(bottom=max(bottom, 0), right=max(right, 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Conv(Window):
    gain, grid = Gain.ABSORBS, Grid.OWN

    weight: Array  # float32: outputs, inputs / groups, height, width
    bias: Array
    groups: int = 1
    dilation: int = 1

    @property
    def span(self) -> tuple[int, int]:
        height, width = self.weight.shape[2:]
        return (height - 1) * self.dilation + 1, (width - 1) * self.dilation + 1

    @property
    def depthwise(self) -> bool:
        """Whether each group reads one channel. It may write several."""
        return self.groups > 1 and self.weight.shape[1] == 1

    def shape(self, *inputs: Shape) -> Shape:
        return super().shape(*inputs)._replace(channels=len(self.weight))


@dataclass(frozen=True, kw_only=True, eq=False)
class ConvTranspose(Node):
    """Each input cell adds a weighted patch to the output. The quantizer leaves it in float."""

    gain, grid = Gain.BLOCKS, Grid.OWN

    weight: Array  # float32: inputs, outputs / groups, height, width
    bias: Array
    groups: int = 1
    stride: tuple[int, int] = (1, 1)
    pads: Pads = Pads()  # noqa: RUF009  # cut off the output. A negative one, at the bottom or right, extends it

    def shape(self, *inputs: Shape) -> Shape:
        _, height, width = inputs[0]
        return Shape(
            len(self.bias),
            (height - 1) * self.stride[0] + self.weight.shape[2] - self.pads.top - self.pads.bottom,
            (width - 1) * self.stride[1] + self.weight.shape[3] - self.pads.left - self.pads.right,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class InsertZeros(ConvTranspose):
    """Puts zeros after each row and column. A plain convolution of the result is a transposed one of the input."""

    gain, grid = Gain.COMMUTES, Grid.SAME_VALUES

    @staticmethod
    def after(source: str, name: str, channels: int, stride: tuple[int, int]) -> "InsertZeros":
        weight, bias = np.ones((channels, 1, 1, 1), np.float32), np.zeros(channels, np.float32)
        pads = Pads(bottom=1 - stride[0], right=1 - stride[1])
        return InsertZeros(
            name=name, inputs=(source,), weight=weight, bias=bias, groups=channels, stride=stride, pads=pads
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class MaxPool(Window):
    """Padded cells never win."""

    gain, grid = Gain.COMMUTES, Grid.SAME_VALUES

    size: int

    @property
    def span(self) -> tuple[int, int]:
        return self.size, self.size


@dataclass(frozen=True, kw_only=True, eq=False)
class AvgPool(Window):
    gain, grid = Gain.COMMUTES, Grid.SAME_RANGE

    size: int
    counts_pads: bool = False  # whether padded cells count as zeros in the mean

    @property
    def span(self) -> tuple[int, int]:
        return self.size, self.size


@dataclass(frozen=True, kw_only=True, eq=False)
class GlobalAvgPool(Node):
    gain, grid = Gain.COMMUTES, Grid.SAME_RANGE

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(inputs[0].channels, 1, 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Upsample(Node):
    """Repeats each cell."""

    gain, grid = Gain.COMMUTES, Grid.SAME_VALUES

    factor: int

    def shape(self, *inputs: Shape) -> Shape:
        channels, height, width = inputs[0]
        return Shape(channels, height * self.factor, width * self.factor)


@dataclass(frozen=True, kw_only=True, eq=False)
class Resize(Node):
    """Bilinear interpolation, without antialiasing."""

    gain, grid = Gain.COMMUTES, Grid.SAME_RANGE

    height: int
    width: int
    alignment: str = "half_pixel"  # or align_corners, or asymmetric: ONNX's coordinate_transformation_mode

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(inputs[0].channels, self.height, self.width)

    def matrix(self, before: int, after: int) -> Array:
        """The weights along one axis, as outputs x inputs."""
        cells = np.arange(after)
        places = {
            "half_pixel": (cells + 0.5) * before / after - 0.5,
            "align_corners": cells * (before - 1) / max(after - 1, 1),
            "asymmetric": cells * before / after,
        }[self.alignment].clip(0, before - 1)
        result: Array = np.maximum(1 - np.abs(places[:, None] - np.arange(before)), 0).astype(np.float32)
        return result


@dataclass(frozen=True, kw_only=True, eq=False)
class Concat(Node):
    """Joins two or more inputs along the channels."""

    gain, grid = Gain.COMMUTES, Grid.SAME_VALUES

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]._replace(channels=sum(shape.channels for shape in inputs))


@dataclass(frozen=True, kw_only=True, eq=False)
class Slice(Node):
    """Takes a range of channels."""

    gain, grid = Gain.COMMUTES, Grid.SAME_VALUES

    start: int
    stop: int

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]._replace(channels=self.stop - self.start)


@dataclass(frozen=True, kw_only=True, eq=False)
class Add(Node):
    """The sum of two inputs of one shape."""

    gain, grid = Gain.COMMUTES_IF_EQUAL, Grid.OWN


@dataclass(frozen=True, kw_only=True, eq=False)
class Mul(Node):
    """The product of two inputs. The second may have one cell, or one channel, and is then broadcast."""

    gain, grid = Gain.COMMUTES_WITH_FIRST, Grid.OWN


@dataclass(frozen=True, kw_only=True, eq=False)
class Activate(Node):
    """An activation on its own."""

    gain, grid = Gain.COMMUTES, Grid.OWN


@dataclass(frozen=True, kw_only=True, eq=False)
class Reorg(Node):
    """YOLOv2's shuffle, which is not space-to-depth: view the CHW tensor as `view`, and permute that by ORDER."""

    gain, grid = Gain.BLOCKS, Grid.SAME_VALUES

    ORDER = (2, 4, 0, 1, 3)
    factor: int

    def view(self, source: Shape) -> tuple[int, int, int, int, int]:
        return source.channels // self.factor**2, source.height, self.factor, source.width, self.factor

    def shape(self, *inputs: Shape) -> Shape:
        channels, height, width = inputs[0]
        return Shape(channels * self.factor**2, height // self.factor, width // self.factor)


@dataclass(frozen=True, kw_only=True, eq=False)
class Opaque(Node):
    """What the other kinds cannot say, such as attention. It carries ONNX, and always stays in float."""

    gain, grid = Gain.BLOCKS, Grid.OWN

    onnx: bytes  # a model with a float32 input of 1 x channels x height x width for each of `inputs`, and one output
    result: Shape

    def shape(self, *inputs: Shape) -> Shape:
        return self.result


KINDS: dict[str, type[Node]] = {
    kind.__name__: kind
    for kind in (
        *(Conv, ConvTranspose, InsertZeros, MaxPool, AvgPool, GlobalAvgPool, Upsample, Resize),
        *(Concat, Slice, Add, Mul, Activate, Reorg, Opaque),
    )
}
