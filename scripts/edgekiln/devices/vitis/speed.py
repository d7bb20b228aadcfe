"""The estimate of a model's frame rate on a board, with its error and its caveats."""

from edgekiln.config.devices import DEVICES
from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.timing import FITTED, frame_cycles, layer_cycles
from edgekiln.errors import KilnError
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Opaque
from edgekiln.quantize.activations.replace import replaceable, substitutes, with_activations
from edgekiln.records.export import Substitute
from edgekiln.records.speed import describe_speed
from edgekiln.records.verdict import LayerTime, Speed

# Median and worst, from benchmarks/dpu_speed.py: for the B4096 that was fitted, and for the one other size.
ERRORS, OTHER_ERRORS = (0.05, 0.23), (0.24, 0.65)
_FITTED_SIZE = "B4096"


def estimate(model: Model, dpu: Dpu, device: str, substitute: Substitute | None = None) -> Speed:
    """The model has been prepared for the DPU. `substitute` takes the place of any Mish or Swish that it still has."""
    model = with_activations(model, substitutes(model, substitute or "hard_swish"))
    mhz, hosted = DEVICES[device].dpu_mhz, sum(isinstance(node, Opaque) for node in model.nodes)
    milliseconds = frame_cycles(model, dpu, stages=hosted + 1) / mhz / 1000
    caveats = ["It leaves out the CPU's work of preparing pictures and decoding results."]
    if hosted:
        caveats.append(f"It leaves out the {hosted} attention stage{'s' * (hosted > 1)} on the CPU.")
    if any(node.activation == HARD_SWISH for node in model.nodes):
        caveats.append("The cost of hard-swish rests on two published networks, and may be far off.")
    if not (is_fitted := dpu.name.endswith(_FITTED_SIZE)):
        caveats.append(f"It was fitted on a {_FITTED_SIZE}, and checked on three networks for one other size.")
    median, worst = ERRORS if is_fitted else OTHER_ERRORS
    times = layer_cycles(model, dpu).items()
    return Speed(
        dpu_fps=float(f"{1000 / milliseconds:.3g}"),
        milliseconds=round(milliseconds, 3),
        clock_mhz=mhz,
        median_error=median,
        worst_error=worst,
        caveats=caveats,
        layers=[LayerTime(name=name, milliseconds=round(cycles / mhz / 1000, 4)) for name, cycles in times],
    )


def cycles_allowed(device: str, min_fps: float) -> float:
    """Return the cycles that `min_fps` leaves for the layers. A few are kept for the heads and cuts that come later."""
    return 0.95 * DEVICES[device].dpu_mhz * 1e6 / min_fps - FITTED.frame_cycles


def require_speed(model: Model, dpu: Dpu, device: str, substitute: Substitute | None, min_fps: float) -> None:
    """Raise KilnError if the quickest form that the target allows is too slow."""
    can_be_leaky = bool(replaceable(model)) and "leaky" in dpu.conv.activations
    speed = estimate(model, dpu, device, "leaky" if substitute == "auto" else substitute)
    if speed["dpu_fps"] < min_fps:
        leaky = estimate(model, dpu, device, "leaky")["dpu_fps"] if can_be_leaky else 0
        other = f"`replace_activations: leaky` (about {leaky:g} fps), " if leaky >= min_fps else ""
        raise KilnError(
            f"The speed gate failed. {describe_speed(speed)} That is under the min_fps of {min_fps:g}.\n"
            f"Choose {other}a smaller `size` or a smaller model. A sweep compares several at once."
        )
