"""What was done to a model, and what that cost, for the terminal, the manifest and the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rewrite:
    name: str  # such as remove_slices
    summary: str  # one sentence for the user: what was changed, and why
    nodes: tuple[str, ...]
    exact: bool = True  # False where the model's outputs change
    added_operations: int = 0


@dataclass(frozen=True)
class LayerError:
    """How far one convolution's output is from the float model's, on the calibration pictures."""

    name: str
    snr_db: float  # with the errors of all layers before it
    own_snr_db: float  # with its own rounding and clipping alone
    share: float  # its own part, 0..1, of what all layers' errors cost the results


@dataclass(frozen=True)
class SecondTerms:
    """What one convolution has gained through channels, its own or its input's, that are the sum of two activations."""

    name: str
    channels: int
    doubled: int  # of its own
    added_operations: int
    added_bytes: int
