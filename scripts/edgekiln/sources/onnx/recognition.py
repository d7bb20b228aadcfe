"""Decides what an imported graph is: a detector of a known family, a classifier, or a model of plain tensors."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import onnx_ir as ir

from edgekiln.errors import KilnError
from edgekiln.sources.onnx import families
from edgekiln.sources.onnx.ends import Scores, find_scores
from edgekiln.sources.onnx.families import Family
from edgekiln.sources.onnx.heads import Detector, Head, find_detector
from edgekiln.sources.onnx.layouts import Layout
from edgekiln.sources.onnx.lift import find_body, find_cut
from edgekiln.sources.onnx.metadata import Metadata
from edgekiln.sources.onnx.values import dims, map_shape
from edgekiln.text import shortened

_OTHER_TASKS = {"segment": "a segmentation model", "pose": "a pose model", "obb": "a model of oriented boxes"}
_AS_TENSORS = "It is built as `tensors`: the bundle gives the file's own outputs, and decodes no boxes."
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recognition:
    description: str
    family: Family
    classes: int = 0
    heads: tuple[Head, ...] = ()  # a detector's
    layout: Layout | None = None
    decoding: dict[str, Any] = field(default_factory=dict)  # fields of the spec
    scores: Scores | None = None  # a classifier's

    def in_graph(self, resized: ir.Model) -> "Recognition":
        """Return the same for the file at another size, where a detector has lost its tail."""
        decoding = self.decoding
        if self.heads and "max_boxes" in decoding:  # end to end, a small input has fewer rows than its family's limit
            decoding = decoding | {"max_boxes": max(decoding["max_boxes"], self.family.decoding.get("max_boxes", 0))}
        return replace(self, layout=None, decoding=decoding, scores=self.scores and find_scores(resized.graph))


def recognise(
    model: ir.Model, size: tuple[int, int], task: str | None, metadata: Metadata, *, has_names: bool, name: str
) -> Recognition:
    """`task` is the user's choice, if there is one."""
    graph, body = model.graph, find_body(model.graph)
    if not body:
        raise KilnError(f"{name} has no convolution or fully connected layer with weights. Export the trained model.")
    cut, scores = find_cut(graph, body), find_scores(graph)
    detector = None if scores else find_detector(model, cut, size)
    outputs = shortened([f"{value.name} ({' x '.join(map(str, value.shape or '?'))})" for value in graph.outputs], 4)
    if detector and task in (None, "detect"):
        return _detector(detector, [node for node in graph if node not in body], list(graph.outputs))
    is_named = has_names or bool(metadata.names)
    if scores and (task == "classify" or (task is None and (is_named or scores.squash not in (None, "Sigmoid")))):
        classes = max(dims(graph.outputs[0]) or ())
        return Recognition(f"A classifier of {classes} classes.", families.CLASSIFIER, classes, scores=scores)
    other = _OTHER_TASKS.get(metadata.task or "")
    if task == "classify":
        raise KilnError(f"{name} is not a classifier: it gives {outputs}, and not one vector. Set `task: tensors`.")
    if task == "detect":
        raise KilnError(
            f"{name} is {other or 'not a detector whose decoding edgekiln knows'}: it gives {outputs}. Set "
            "`task: tensors`, or export a YOLO detector with its decoding left in the graph."
        )
    levels = {shape[1:] for value in cut if (shape := map_shape(value))}
    if other:
        description = f"This is {other}. {_AS_TENSORS}"
    elif not detector and len(levels) > 2:
        description = (
            f"It has heads at {len(levels)} scales, but not those of a plain detector that we know. {_AS_TENSORS}"
        )
    else:
        hint = " If that holds the scores of classes, set `task: classify`." if scores and not task else ""
        description = f"An image model that gives {outputs}.{hint}"
    if not task and _AS_TENSORS in description:
        log.warning("%s: %s", name, description)
    family = families.family_of(detector) if detector else families.ULTRALYTICS if other else families.UNKNOWN
    return Recognition(description, families.CLASSIFIER if metadata.task == "classify" else family)


def _detector(detector: Detector, tail: list[ir.Node], outputs: list[ir.Value]) -> Recognition:
    family, own = families.family_of(detector), families.own_selection(detector, tail, outputs)
    ending = ", end to end" if own.get("nms_kind") == "none" else ", and NMS in the file" if "min_score" in own else ""
    classes = f"{detector.classes} class{'es' * (detector.classes > 1)}"
    description = f"A detector of {classes}, with {len(detector.heads)} {family.name}{ending}."
    return Recognition(description, family, detector.classes, detector.heads, detector.layout, family.decoding | own)
