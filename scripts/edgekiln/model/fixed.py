"""A model in fixed point: every tensor is int8 times 2 ** -position."""

from dataclasses import dataclass

from edgekiln.model.graph import Model

# Hard-swish in fixed point multiplies by 2731 / 16384 in place of dividing by 6.
HARD_SIGMOID_GAIN = 6 * 2731 / 16384


@dataclass(frozen=True)
class Fix:
    """The fix positions of one node."""

    output: int
    weight: int | None = None  # Conv
    bias: int | None = None  # Conv
    padded: int | None = None  # of a Conv's padded input, where a file gives it a position of its own
    before_activation: int | None = None  # hard-swish and hard sigmoid: their input
    gate: int | None = None  # hard-swish: the hard sigmoid


@dataclass(frozen=True, eq=False)
class FixedModel:
    """The weights and biases of `model` lie on their grids already, and its leaky slopes are the hardware's."""

    model: Model
    fixes: dict[str, Fix]  # for INPUT and for every node
