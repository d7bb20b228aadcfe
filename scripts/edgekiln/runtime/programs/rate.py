"""Measures how fast this machine runs a bundle's model."""

import statistics
import time
from typing import Any, Dict, List, Mapping

from ..arrays import Array, Network

_MOST_RUNS = 50
_SECONDS = 1.0
_OF_THE_ESTIMATE = ("dpu_fps", "clock_mhz", "median_error", "worst_error")


def measure_rate(network: Network, pixels: Array, manifest: Mapping[str, Any]) -> Dict[str, Any]:
    """Time a network that has run before, one picture at a time. A DPU's own share is given beside the whole."""
    whole: List[float] = []
    on_dpu: List[float] = []
    while len(whole) < _MOST_RUNS and sum(whole) < _SECONDS:
        start = time.perf_counter()
        network(pixels)
        whole.append(time.perf_counter() - start)
        on_dpu.append(getattr(network, "dpu_seconds", 0.0))
    seconds = statistics.median(whole)
    rate: Dict[str, Any] = {"fps": _rounded(1 / seconds), "milliseconds": _rounded(1000 * seconds), "runs": len(whole)}
    if all(on_dpu):
        rate["dpu_fps"] = _rounded(1 / statistics.median(on_dpu))
    rate["estimate"] = {key: manifest["speed"][key] for key in _OF_THE_ESTIMATE} if "speed" in manifest else None
    return rate


def describe_rate(rate: Mapping[str, Any]) -> str:
    text = f"measured {rate['fps']:g} fps ({rate['milliseconds']:g} ms, median of {rate['runs']})"
    text += ", without preparing and decoding"
    if "dpu_fps" in rate:
        text += f"; the DPU alone {rate['dpu_fps']:g} fps"
    if rate["estimate"]:
        text += ", beside an estimate of {dpu_fps:g} (median error {median_error:.0%})".format(**rate["estimate"])
    return text


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
