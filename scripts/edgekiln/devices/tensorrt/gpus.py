"""What is known of each TensorRT device. Planning imports this, so it stays on the standard library."""

from collections.abc import Iterable
from typing import NamedTuple

from edgekiln.errors import KilnError


class Device(NamedTuple):
    title: str
    capability: str | None  # the CUDA compute capability that the builder's GPU must have
    workspace: int  # MiB. A Jetson's GPU shares its memory with the system and the builder: 4 GB on a Nano.


DEVICES = {
    "jetson-nano": Device("Jetson Nano", "5.3", 512),
    "jetson-xavier": Device("Jetson Xavier", "7.2", 1024),
    "jetson-orin": Device("Jetson Orin", "8.7", 1024),
    "nvidia-gpu": Device("machine with the NVIDIA GPU", None, 4096),
    "rtx": Device("RTX card", None, 4096),
}
RTX_CAPABILITIES = (75, 80, 86, 89, 120, 121)


def check_precision(device: str, precision: str) -> None:
    if (device, precision) == ("jetson-nano", "int8"):
        raise KilnError("The Jetson Nano's GPU has no INT8 arithmetic. Set `precision: fp16`, which is its fastest.")


def rtx_capabilities(device: str, values: Iterable[int]) -> list[str]:
    """The compute capabilities of an RTX engine, as CUDA spells them: 86 is "8.6". Empty means NVIDIA's default."""
    wanted = set(values)
    if wanted and device != "rtx":
        raise KilnError(f"`compute_capabilities` is for `device: rtx`. An engine for {device} is built on its own GPU.")
    if unknown := sorted(wanted.difference(RTX_CAPABILITIES)):
        raise KilnError(
            f"`compute_capabilities` has {', '.join(map(str, unknown))}, but TensorRT for RTX builds for "
            f"{', '.join(map(str, RTX_CAPABILITIES))}. For another GPU, use `device: nvidia-gpu` or a Jetson device."
        )
    return [f"{number // 10}.{number % 10}" for number in sorted(wanted)]
