"""Object detection, as a member of the Task interface."""

import logging
from collections.abc import Sequence

from edgekiln.datasets.dataset import Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Limits
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.detection.accuracy import compare, detections_from_json
from edgekiln.tasks.detection.diagnosis import label_trouble
from edgekiln.tasks.detection.gallery import Gallery, choose_pairs
from edgekiln.tasks.detection.gate import accuracy_gate
from edgekiln.tasks.detection.judgement import judge
from edgekiln.tasks.detection.parity import parity_error
from edgekiln.tasks.detection.score import detect_all
from edgekiln.tasks.task import Assessment, Circumstances, Results, Task

log = logging.getLogger(__name__)


class _Detection:
    run = staticmethod(detect_all)
    parity_error = staticmethod(parity_error)

    def confidence(self, outputs: Sequence[Array], spec: Spec) -> float:
        return sum(each.score for each in decode(outputs, spec, (spec.width, spec.height), limit=3))

    def assess(
        self,
        dataset: Dataset,
        spec: Spec,
        results: Results,
        limits: Limits,
        layers: Sequence[LayerRecord],
        build: Circumstances,
    ) -> Assessment:
        accuracy = compare(dataset, spec.labels, detections_from_json(results), spec.outputs)
        judgement = judge(accuracy, limits)
        if trouble := label_trouble(judgement, accuracy):
            log.warning("%s", trouble)
        return Assessment(accuracy_gate(accuracy, limits, layers, build), accuracy, judgement.judged_by)

    def gallery(self, dataset: Dataset, spec: Spec, results: Results) -> Gallery:
        detections = detections_from_json(results)
        return choose_pairs(dataset.samples, detections["float"], detections["shipped"], spec.labels)


TASK: Task = _Detection()
