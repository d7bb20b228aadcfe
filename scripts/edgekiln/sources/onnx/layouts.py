"""Reads boxes from the outputs of the user's own file. It shares no decoding with the heads that we ship."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.detection.boxes import Candidates, over_threshold
from edgekiln.runtime.tasks.spec import Spec


class Layout(NamedTuple):
    """A table with a box in each row. It is a decoder, so the gates can score the user's file as they score ours."""

    tensors: tuple[str, ...]  # one output, or that of the boxes and that of the scores
    # What follows the box: `classes`, their scores; `objectness`, and then those; or `best`, a score and a class.
    # `batched` is YOLOv7's row: the picture's number, the box, a class and a score.
    fields: str
    transposed: bool = False  # the file has a box in each column
    corners: bool = False  # left, top, right and bottom, in place of the centre and the size
    fractions: bool = False  # of the input's size, in place of pixels
    grids: Sequence[Sequence[int]] = ()  # the height and width of each level, where the caller must do YOLOX's decoding

    @property
    def kind(self) -> str:
        return "original"

    @property
    def task(self) -> str:
        return "detect"

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    def candidates(self, outputs: Sequence[Array], spec: Spec, threshold: float) -> Candidates:
        tables = [output.T if self.transposed else output for output in outputs]
        table = np.hstack([each.reshape(-1, each.shape[-1]) for each in tables])
        if self.fields == "batched":
            table = table[:, [1, 2, 3, 4, 6, 5]]
        boxes = table[:, :4].astype(np.float64)
        if self.grids:
            cells = np.hstack([np.indices(grid)[::-1].reshape(2, -1) for grid in self.grids]).T
            counts = np.vstack([np.tile(grid[::-1], (grid[0] * grid[1], 2)) for grid in self.grids])
            boxes = np.hstack([boxes[:, :2] + cells, np.exp(np.minimum(boxes[:, 2:], 20))]) / counts
        elif not self.fractions:
            boxes /= [spec.width, spec.height] * 2
        if self.corners:
            boxes = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        if self.fields in ("best", "batched"):
            kept = table[:, 4] > threshold
            return Candidates(boxes[kept], table[kept, 4].astype(np.float64), table[kept, 5].astype(int))
        scores = table[:, 4:].astype(np.float32)
        scores = scores[:, 1:] * scores[:, :1] if self.fields == "objectness" else scores
        return over_threshold(boxes, scores, threshold, spec.best_class)


def possible_layouts(outputs: dict[str, Array], classes: int, grids: Sequence[Sequence[int]]) -> Iterator[Layout]:
    """Yield the layouts that fit the shapes of a file's outputs, which come without their batch axis."""
    names, cells = tuple(outputs), sum(height * width for height, width in grids)
    if len(names) > 2 or any(output.ndim < 2 for output in outputs.values()):
        return
    for order, transposed in product(dict.fromkeys([names, names[::-1]]), (False, True)):
        tables = [outputs[name].T if transposed else outputs[name] for name in order]
        widths, rows = [table.shape[-1] for table in tables], {int(np.prod(table.shape[:-1])) for table in tables}
        kinds = [("classes", [4 + classes]), ("objectness", [5 + classes]), ("classes", [4, classes])]
        for fields, expected in [*kinds, ("best", [6]), ("batched", [7])]:
            if widths == expected and len(rows) == 1:
                for corners, fractions in product((False, True), repeat=2):
                    yield Layout(order, fields, transposed, corners, fractions)
                if fields == "objectness" and rows == {cells}:
                    yield Layout(order, fields, transposed, grids=grids)
