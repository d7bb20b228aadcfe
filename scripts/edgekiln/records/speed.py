"""How an estimate of speed is worded, and the gate on it."""

from edgekiln.records.verdict import GateRecord, Speed


def describe_speed(speed: Speed) -> str:
    return (
        f"An estimated {speed['dpu_fps']:g} fps on one DPU core at {speed['clock_mhz']} MHz "
        f"(median error {speed['median_error']:.0%}, worst {speed['worst_error']:.0%})."
    )


def speed_gate(speed: Speed, min_fps: float) -> GateRecord:
    passed = speed["dpu_fps"] >= min_fps
    summary = f"{describe_speed(speed)} That is {'at least' if passed else 'under'} the min_fps of {min_fps:g}."
    advice = "" if passed else " Choose a smaller `size` or a smaller model."
    return GateRecord(name="speed", state="passed" if passed else "failed", summary=summary + advice)
