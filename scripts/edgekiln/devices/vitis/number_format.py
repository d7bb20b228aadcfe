"""The DPU's arithmetic: each limit is the strictest of vai_q_tensorflow, vai_q_tensorflow2 and Quark."""

from edgekiln.quantize.limits import Bounds, FixedLimits

DPU_LIMITS = FixedLimits(
    input_position=7,
    leaky_slope=26 / 256,
    shift_cut=Bounds(0, 16),
    shift_bias=Bounds(-16, 15),
    shift_bias_ahead_of_leaky=0,
    add_spread=7,
    add_shift=Bounds(-7, 15),
    mul_shift=Bounds(0, 32),
    hard_swish_input=Bounds(0, 15),
    hard_swish_gate=7,
    hard_swish_shift=Bounds(0, 15),
)
