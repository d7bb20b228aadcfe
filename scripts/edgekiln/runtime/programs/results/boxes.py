"""A detector's results, for `detect`."""

from typing import Any, Dict, List, Sequence, Tuple

from ...arrays import Array
from ...tasks.detection.boxes import Detection
from ...tasks.detection.decode import SCORE_THRESHOLD, decode
from ...tasks.detection.draw import draw
from .presenter import Presenter


class Boxes(Presenter):
    def decode(self, outputs: Sequence[Array], size: Tuple[int, int]) -> List[Detection]:
        threshold = SCORE_THRESHOLD if self.options.threshold is None else self.options.threshold
        return decode(outputs, self.spec, size, threshold, self.options.nms)

    def as_text(self, results: Sequence[Detection]) -> List[str]:
        lines = [f"{len(results)} {'box' if len(results) == 1 else 'boxes'}"]
        longest = max((len(self.spec.labels[one.class_id]) for one in results), default=0)
        for one in results:
            box = "left {:4.0f}  top {:4.0f}  width {:4.0f}  height {:4.0f}".format(*one.box)
            lines.append(f"{self.spec.labels[one.class_id]:{longest}}  {one.score:.3f}  {box}")
        return lines

    def as_json(self, results: Sequence[Detection]) -> Dict[str, Any]:
        detections = [
            {
                "class_id": one.class_id,
                "label": self.spec.labels[one.class_id],
                "score": round(one.score, 6),
                "box": [round(value, 2) for value in one.box],
            }
            for one in results
        ]
        return {"detections": detections}

    def draw(self, frame: Array, results: Sequence[Detection]) -> Array:
        return draw(frame, results, self.spec.labels)
