"""What the gate keeps of one picture's outputs, which may have millions of values.

Each channel becomes a count sketch: its values get fixed random signs, and are summed into a few buckets. A sketch is
linear and keeps squared distances on average. Unlike a sample of the values, it cannot miss the one peak of a map.
"""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypedDict

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.channels import as_channels, tensor_heads
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead
from edgekiln.tasks.tensors.preview import PackedPreview, make_preview, previewed

_BUCKETS = 2048  # of one output, which gives a picture's squared error to about 3%
_LEAST_BUCKETS = 8  # of one channel
_LARGEST = 1e9  # stands for NaN and infinity


class PackedOutput(TypedDict):
    channels: int
    table: str  # float32 in base64. A row has a channel's least value, its greatest, and its buckets
    preview: PackedPreview | None


class Sketches(NamedTuple):
    """One output in every picture."""

    low: Array  # pictures x channels
    high: Array
    buckets: Array  # pictures x channels x buckets


def pack_outputs(outputs: Sequence[Array], spec: Spec) -> list[PackedOutput]:
    """Return one picture's results, as JSON can hold them."""
    packed, shown = [], previewed(spec)
    for index, (output, head) in enumerate(zip(outputs, tensor_heads(spec), strict=True)):
        if not head.fits(output):
            raise KilnError(
                f"The output '{head.name}' has the shape {list(output.shape)} on one of the gate's pictures, but "
                f"{list(head.shape)} was expected. Export the model with outputs of a fixed size."
            )
        finite = np.nan_to_num(np.asarray(output, np.float32), nan=_LARGEST).clip(-_LARGEST, _LARGEST)
        table = _sketch(as_channels(finite, head, spec), head).astype("<f4")
        preview = make_preview(finite, head, spec) if index in shown else None
        packed.append(PackedOutput(channels=len(table), table=base64.b64encode(table.data).decode(), preview=preview))
    return packed


def unpack_output(pictures: Sequence[Sequence[PackedOutput]], index: int) -> Sketches:
    data = b"".join(base64.b64decode(outputs[index]["table"]) for outputs in pictures)
    tables = np.frombuffer(data, "<f4").reshape(len(pictures), pictures[0][index]["channels"], -1).astype(np.float64)
    return Sketches(tables[:, :, 0], tables[:, :, 1], tables[:, :, 2:])


def _sketch(values: Array, head: TensorHead) -> Array:
    channels, count = values.shape
    low, high = (values.min(axis=1), values.max(axis=1)) if count else np.zeros((2, channels))
    buckets = max(_BUCKETS // max(channels, 1), _LEAST_BUCKETS)
    if head.is_unordered:
        values = -np.sort(-values, axis=1)
    if not head.is_list:
        buckets = min(buckets, count)
    if head.is_categorical:  # two categories are equally far apart, whatever their numbers
        signed = _signs(
            np.arange(count, dtype=np.uint64) + (values.astype(np.int64).astype(np.uint64) << np.uint64(32))
        )
    else:
        signed = values * _signs_of_places(count)
    rounds = -(-count // buckets)
    padded = np.pad(signed, ((0, 0), (0, rounds * buckets - count)))
    table = np.column_stack([low, high, padded.reshape(channels, rounds, buckets).sum(axis=1, dtype=np.float64)])
    return np.ascontiguousarray(table)


@lru_cache(maxsize=16)
def _signs_of_places(count: int) -> Array:
    return _signs(np.arange(count, dtype=np.uint64))


def _signs(keys: Array) -> Array:
    """Return 1 or -1 for each key, by SplitMix64's hash, which is the same in every environment."""
    mixed = (keys + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    signs: Array = 1 - 2 * (mixed >> np.uint64(63)).astype(np.float32)
    return signs
