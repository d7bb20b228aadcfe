"""How a report, a README and `edgekiln inspect` describe a model's input and outputs."""

from collections.abc import Sequence

from edgekiln.runtime.tasks.spec import Spec

_FITS = {
    "stretch": "stretched to fit",
    "letterbox": "letterboxed",
    "letterbox-top-left": "letterboxed at the top left",
    "center-crop": "cropped at the centre",
}


def describe_fit(spec: Spec) -> str:
    return _FITS[spec.fit]


def describe_shape(shape: Sequence[int]) -> str:
    """Return a phrase such as '1 x N x 6', in which N is a length that depends on the picture."""
    return " x ".join("N" if size < 0 else str(size) for size in shape) or "one number"
