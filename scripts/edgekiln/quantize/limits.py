"""What a power-of-two number format allows. A tensor at fix position p holds int8 times 2 ** -p."""

from dataclasses import dataclass
from typing import NamedTuple


class Bounds(NamedTuple):
    """A range of integers, both ends included."""

    low: int
    high: int

    def clamp(self, value: int) -> int:
        return max(self.low, min(value, self.high))


@dataclass(frozen=True, kw_only=True)
class FixedLimits:
    """In the comments, i, w, b and o are the positions of a node's input, weights, bias and output.

    A concat, a pool and an upsample always get one position for their inputs and their output.
    """

    input_position: int  # of pixel / 256, which is truncated
    leaky_slope: float
    shift_cut: Bounds  # w + i - o
    shift_bias: Bounds  # w + i - b, where shift_cut is 0. The lower end rises with shift_cut
    shift_bias_ahead_of_leaky: int  # a further lower end
    add_spread: int  # between the positions of an add's inputs
    add_shift: Bounds  # the smaller i - o
    mul_shift: Bounds  # the sum of both i - o
    hard_swish_input: Bounds  # x, the position ahead of the activation
    hard_swish_gate: int  # g, the position of the hard sigmoid
    hard_swish_shift: Bounds  # x + g - o

    def bias_shifts(self, shift_cut: int, *, leaky: bool) -> Bounds:
        """What w + i - b may be in a convolution with this shift_cut."""
        low = min(0, self.shift_bias.low + shift_cut)
        return Bounds(max(low, self.shift_bias_ahead_of_leaky) if leaky else low, self.shift_bias.high)
