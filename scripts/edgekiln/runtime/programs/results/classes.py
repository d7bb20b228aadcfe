"""A classifier's results, for `detect`."""

from typing import Any, Dict, List, Sequence, Tuple

from ...arrays import Array
from ...tasks.classification import Ranked, best_classes
from ...tasks.detection.boxes import Detection
from ...tasks.detection.draw import draw
from .presenter import Presenter

TOP = 5


class Classes(Presenter):
    def decode(self, outputs: Sequence[Array], size: Tuple[int, int]) -> List[Ranked]:
        best, threshold = best_classes(outputs, self.spec, self.options.top or TOP), self.options.threshold
        return [one for one in best if threshold is None or one.score > threshold]

    def as_text(self, results: Sequence[Ranked]) -> List[str]:
        labels = [self.spec.labels[one.class_id] for one in results]
        longest = max(map(len, labels), default=0)
        rows = [f"{label:{longest}}  {one.score:.3f}" for label, one in zip(labels, results)]
        return [labels[0] if labels else "no class passes the threshold", *rows]

    def as_json(self, results: Sequence[Ranked]) -> Dict[str, Any]:
        classes = [
            {"class_id": one.class_id, "label": self.spec.labels[one.class_id], "score": round(one.score, 6)}
            for one in results
        ]
        return {"classes": classes}

    def draw(self, frame: Array, results: Sequence[Ranked]) -> Array:
        """The best class is drawn as a box around the whole picture."""
        whole = 0.0, 0.0, float(frame.shape[1]), float(frame.shape[0])
        return draw(frame, [Detection(one.class_id, one.score, whole) for one in results[:1]], self.spec.labels)
