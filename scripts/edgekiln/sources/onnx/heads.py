"""Finds a detector's heads by what its tail does. Names, metadata and shapes all mislead.

One object is planted in the raw tensors, and the user's tail is run. A decoder is accepted if it finds the same box,
class and score as the tail does, for every anchor, and for classes at both ends of the list.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import onnx_ir as ir
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from edgekiln.formats.onnx.session import open_session
from edgekiln.model.nodes import Shape
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.detection.boxes import Candidates
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.onnx.carry import extract, needs_batch_axis
from edgekiln.sources.onnx.layouts import Layout, possible_layouts
from edgekiln.sources.onnx.values import dims, map_shape

Head = AnchorHead | DistanceHead | YoloxHead
_NOTHING = -20.0  # the logit of every value but the planted ones
_SEEN = 0.5
_MOST_ANCHORS = 9
_END_CLASSES = 6  # tried at each end. Masks, keypoints and angles would stand there


class Detector(NamedTuple):
    heads: tuple[Head, ...]  # finest first. They name the imported graph's values
    classes: int
    layout: Layout
    best_class: bool  # whether the tail gives a box for its best class alone


class _Guess(NamedTuple):
    head: Head  # an anchor head's anchors are yet to be measured
    classes: int


def find_detector(model: ir.Model, cut: Sequence[ir.Value], size: tuple[int, int]) -> Detector | None:
    shapes = {str(value.name): shape for value in cut if (shape := map_shape(value)) and len(dims(value) or ()) == 4}
    if not cut or len(shapes) < len(cut) or any(value.is_graph_output() or not value.producer() for value in cut):
        return None
    grids = sorted({shape[1:] for shape in shapes.values()}, reverse=True)
    levels = [{name: shape.channels for name, shape in shapes.items() if shape[1:] == grid} for grid in grids]
    if len(model.graph.outputs) > 2 or not all(next(_guesses(level), None) for level in levels):
        return None
    try:
        return _search(_Probe(model, cut, shapes, size), levels, grids)
    except (Fail, InvalidArgument, RuntimeException):  # a tail that cannot take these values is no decoder
        return None


def _search(probe: "_Probe", levels: list[dict[str, int]], grids: Sequence[Sequence[int]]) -> Detector | None:
    for first in _guesses(levels[0]):
        for layout in possible_layouts(probe.run(probe.plant(first)), first.classes, grids):
            heads: list[Head] = []
            for level in levels:
                alike = (guess for guess in (_guesses(level) if heads else [first]) if guess.classes == first.classes)
                if (head := next(filter(None, (probe.confirm(guess, layout) for guess in alike)), None)) is None:
                    break
                heads.append(head)
            else:
                return Detector(tuple(heads), first.classes, layout, probe.keeps_best_class(first, layout))
    return None


def _guesses(level: dict[str, int]) -> Iterator[_Guess]:
    """Yield the heads that one level's tensors could be, by their numbers of channels."""
    for names in permutations(level) if len(level) <= 3 else ():
        match [level[name] for name in names]:
            case [channels]:
                for count in (3, 1, 2, *range(4, _MOST_ANCHORS + 1)):
                    if channels % count == 0 and channels // count > 5:
                        yield _Guess(AnchorHead(names[0], ((0, 0),) * count), channels // count - 5)
            case [sides, classes] if sides % 4 == 0:
                yield _Guess(DistanceHead(names[0], names[1], bins=sides // 4), classes)
            case [4, 1, classes]:
                yield _Guess(YoloxHead(names[0], names[1], names[2]), classes)


class _Probe:
    def __init__(
        self, model: ir.Model, cut: Sequence[ir.Value], shapes: dict[str, Shape], size: tuple[int, int]
    ) -> None:
        self.session = open_session(extract(model, cut, list(model.graph.outputs)))
        self.is_batched = {str(value.name): not needs_batch_axis(value) for value in model.graph.outputs}
        self.shapes, self.spec = shapes, Spec(*size, 3, (), ())
        self.random = np.random.default_rng(0)

    def run(self, raw: dict[str, Array]) -> dict[str, Array]:
        outputs = self.session.run(None, {name: values[None] for name, values in raw.items()})
        pairs = zip(self.is_batched.items(), outputs, strict=True)
        return {name: np.asarray(output[0] if is_batched else output) for (name, is_batched), output in pairs}

    def plant(
        self, guess: _Guess, anchor: int = 0, classes: Sequence[int] = (0,), box: Sequence[float] | None = None
    ) -> dict[str, Array]:
        """Return raw tensors with one object: a random one, or that with the given box logits in the first cell."""
        raw = {name: np.full(shape, _NOTHING, np.float32) for name, shape in self.shapes.items()}
        head, scores = guess.head, np.full(guess.classes, _NOTHING)
        scores[list(classes)] = self.random.uniform(2.5, 4, len(classes))
        row, column = (0, 0) if box else self.random.integers(self.shapes[head.tensors[0]][1:])
        sides = box or self.random.uniform(0.2, 1.8, 4 * head.bins if isinstance(head, DistanceHead) else 4)
        objectness = [] if isinstance(head, DistanceHead) else [self.random.uniform(2.5, 4)]
        values = np.concatenate([sides, objectness, scores])
        if isinstance(head, AnchorHead):
            raw[head.output][anchor * len(values) : (anchor + 1) * len(values), row, column] = values
            return raw
        for name in head.tensors:
            raw[name][:, row, column], values = np.split(values, [len(raw[name])])
        return raw

    def confirm(self, guess: _Guess, layout: Layout) -> Head | None:
        """Return the guessed head, completed, if it decodes as the tail does."""
        heads = self._measured(guess, guess.head, layout) if isinstance(guess.head, AnchorHead) else [guess.head]
        anchors = len(guess.head.anchors) if isinstance(guess.head, AnchorHead) else 1
        numbers = range(guess.classes)
        ends = sorted({*numbers[:_END_CLASSES], *numbers[-_END_CLASSES:]})
        trials = [(trial % anchors, ends[trial % len(ends)]) for trial in range(max(len(ends), 3 * anchors))]
        for head in heads:
            if all(self._agrees(head, layout, self.plant(guess, anchor, [number])) for anchor, number in trials):
                return head
        return None

    def keeps_best_class(self, guess: _Guess, layout: Layout) -> bool:
        return guess.classes > 1 and len(self._seen(layout, self.plant(guess, classes=(0, 1))).scores) == 1

    def _measured(self, guess: _Guess, head: AnchorHead, layout: Layout) -> Iterator[Head]:
        """A size logit of 0 gives the anchor itself, and a large x gives the farthest that a centre can go."""
        found = []
        for anchor in range(len(head.anchors)):
            boxes = self._seen(layout, self.plant(guess, anchor, box=(-_NOTHING, 0, 0, 0))).boxes
            if len(boxes) != 1:
                return
            found.append(boxes[0])
        sizes = np.array(found)[:, 2:] * [self.spec.width, self.spec.height]
        anchors = tuple((float(f"{width:.6g}"), float(f"{height:.6g}")) for width, height in sizes)
        reach = round(2 * float(found[0][0]) * self.shapes[head.output].width - 1, 3)
        yield head._replace(anchors=anchors, scale_x_y=reach, new_coords=True, logistic=True)
        yield head._replace(anchors=anchors, scale_x_y=reach)

    def _seen(self, layout: Layout, raw: dict[str, Array]) -> Candidates:
        outputs = self.run(raw)
        return layout.candidates([outputs[name] for name in layout.tensors], self.spec, _SEEN)

    def _agrees(self, head: Head, layout: Layout, raw: dict[str, Array]) -> bool:
        ours, theirs = head.candidates([raw[name] for name in head.tensors], self.spec, _SEEN), self._seen(layout, raw)
        is_one = len(ours.scores) == len(theirs.scores) == 1
        return is_one and all(np.allclose(a, b, rtol=1e-4, atol=2e-5) for a, b in zip(ours, theirs, strict=True))
