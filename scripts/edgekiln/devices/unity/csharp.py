"""A spec's heads and a user's text, as C#."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead

Fields = dict[str, str]  # of the class Head, each with its expression


class Head(NamedTuple):
    """One raw output."""

    name: str
    shape: tuple[int, ...]  # channels, rows and columns
    fields: Fields


def heads(spec: Spec, outputs: Sequence[Array]) -> Iterator[Head]:
    """Describe each output. One that is not a map, which only Sentis gives, is a single row of channels."""
    check_decoders(spec)
    fields = [each for head in spec.heads for each in _FIELDS[head.kind](head)]
    for name, output, own in zip(spec.tensors, outputs, fields, strict=True):
        yield Head(name, output.shape if output.ndim == 3 else (output.size, 1, 1), own)


def check_decoders(spec: Spec) -> None:
    if unknown := sorted({head.kind for head in spec.heads} - _FIELDS.keys()):
        raise KilnError(f"The C# for Unity does not decode heads of the kind {', '.join(unknown)}. Use `device: onnx`.")


def namespace(target: str) -> str:
    """One for each target, so that a project can hold several. The prefix keeps it from being a keyword."""
    return "Edgekiln.Model_" + re.sub(r"[^A-Za-z0-9]", "_", target)


def literal(text: str) -> str:
    """A C# string in ASCII, which means the same whatever encoding an editor assumes."""
    units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2").tolist()
    letters = (chr(unit) if 32 <= unit < 127 and chr(unit) not in '"\\' else f"\\u{unit:04x}" for unit in units)
    return '"' + "".join(letters) + '"'


def _flag(value: bool) -> str:
    return "true" if value else "false"


def _array(kind: str, values: Iterable[float]) -> str:
    return f"new {kind}[] {{ {', '.join(map(str, values))} }}"


def _kinds(*kinds: str) -> list[Fields]:
    return [{"Kind": f"HeadKind.{kind}"} for kind in kinds]


def _anchor(head: AnchorHead) -> list[Fields]:
    fields = {
        "Kind": f"HeadKind.{head.kind.capitalize()}",
        "Anchors": _array("double", (side for pair in head.anchors for side in pair)),
        "ScaleXY": str(head.scale_x_y),
        "NewCoords": _flag(head.new_coords),
        "Softmax": _flag(head.softmax),
        "Logistic": _flag(head.logistic),
    }
    return [fields]


def _classes(head: ClassHead) -> list[Fields]:
    return [{"Softmax": _flag(head.softmax)}]


def _tensor(head: TensorHead) -> list[Fields]:
    is_whole = np.dtype(head.dtype).kind != "f"
    return [{"Name": literal(head.name), "Shape": _array("int", head.shape), "Whole": _flag(is_whole)}]


_FIELDS: dict[str, Callable[[Any], list[Fields]]] = {
    **dict.fromkeys(("yolo", "gaussian", "region"), _anchor),
    "dfl": lambda _: _kinds("Distances", "Classes"),
    "yolox": lambda _: _kinds("Yolox", "Objectness", "Classes"),
    "classes": _classes,
    "tensor": _tensor,
}
