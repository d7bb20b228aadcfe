"""The GPU generations that TensorRT for RTX builds for. Planning imports this, so it stays on the standard library."""

from collections.abc import Iterable

from edgekiln.errors import KilnError

RTX_CAPABILITIES = (75, 80, 86, 89, 120, 121)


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
