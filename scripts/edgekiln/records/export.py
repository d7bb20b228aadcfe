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


class Export(TypedDict):
    spec: dict[str, Any]  # see `runtime.tasks.spec.Spec`: the decoding that is left for the device
    parameters: int
    operations: int
    rewrites: list[RewriteRecord]
    layers: list[LayerRecord]
    license: NotRequired[str]  # as the user's file states it
    # The digests of files that lie beside the model's. They put those files into the cache keys of later steps.
    replaced: NotRequired[str]  # the float model after its activations were replaced
    h5: NotRequired[str]
