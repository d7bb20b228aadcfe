"""export.json: what is known of a model's file. The manifest and the report take their facts from it."""

from typing import Any, Literal, NotRequired, TypedDict

# What takes the place of Mish and Swish. With `auto`, a channel gets one hard-swish or the sum of two.
Substitute = Literal["auto", "hard_swish", "leaky"]


class RewriteRecord(TypedDict):
    """See `model.rewrite.Rewrite`."""

    name: str
    summary: str
    nodes: list[str]
    exact: bool
    added_operations: int


class LayerRecord(TypedDict):
    """See `quantize.reconstruction.LayerError`."""

    name: str
    where: str  # in the user's file
    snr_db: float
    own_snr_db: float
    share: float


class SecondTermsRecord(TypedDict):
    """See `model.rewrite.SecondTerms`."""

    name: str
    channels: int
    doubled: int
    added_operations: int
    added_bytes: int


class DpuNotes(TypedDict, total=False):
    """For a DPU's quantizer. Each is there only if it bears on the result, so that other targets can share that."""

    fingerprint: int
    max_loss: float
    longest: float  # the cycles that `min_fps` allows
    smartcam: bool


class Export(TypedDict):
    spec: dict[str, Any]  # see `runtime.tasks.spec.Spec`: the decoding that is left for the device
    parameters: int
    operations: int
    rewrites: list[RewriteRecord]
    layers: list[LayerRecord]
    license: NotRequired[str]  # as the user's file states it
    second_terms: NotRequired[list[SecondTermsRecord]]
    dpu: NotRequired[DpuNotes]
    # The digests of files that lie beside the model's. They put those files into the cache keys of later steps.
    replaced: NotRequired[str]  # the float model after its activations were replaced
    h5: NotRequired[str]
    stages: NotRequired[list[str]]  # the other graphs of a DPU's model, and their list
