"""The accuracy gate of a model whose outputs have no known meaning."""

from collections.abc import Iterator, Sequence

from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import MIN_AGREEMENT, Limits, TensorAgreement
from edgekiln.tasks.diagnosis import common_causes
from edgekiln.tasks.judgement import Judgement, describe_pictures, describe_side, judge_agreement, refuse_box_limits
from edgekiln.tasks.task import Assessment, Circumstances
from edgekiln.text import shortened

_FAINT = 0.05  # a map of probabilities that stays under this may show nothing but noise
_UNUSED_LABELS = "The data set's labels were not used: a `tensors` model is judged by agreement alone."


def assess(
    accuracy: TensorAgreement, limits: Limits, layers: Sequence[LayerRecord], build: Circumstances
) -> Assessment:
    judgement = _judge(accuracy, limits)
    refuse_box_limits(judgement, limits, "its own tensors")
    causes = list(_faint_outputs(accuracy, limits)) if "agreement" in judgement.failed else []
    causes += common_causes(judgement, accuracy, "agreement", layers, build)
    has_labels = build.evaluation is not None and build.evaluation.labelled
    return Assessment(judgement.gate(accuracy, [_UNUSED_LABELS] * has_labels, causes), accuracy, judgement.judged_by)


def _judge(accuracy: TensorAgreement, limits: Limits) -> Judgement:
    judgement = Judgement()
    if accuracy["constant"]:
        same = f"The float model gives the same outputs for all {describe_pictures(accuracy)}"
        judgement.add("float model", False, f"{same}, so the shipped file cannot be checked.")
        return judgement
    judge_agreement(judgement, accuracy, limits)
    if len(accuracy["outputs"]) > 1:
        ranked = sorted(accuracy["outputs"], key=lambda row: row["agreement"])
        named = [f"'{row['name']}' has {row['agreement']:.1f}" for row in ranked]
        judgement.sentences.append(f"The worst output counts: {shortened(named, 4)}.")
    if limits.get("states_max_loss"):
        loss, limit = accuracy["loss"], limits["max_loss"]
        sentence = f"That is {loss:.2f} points under 100, {describe_side(loss, limit)} the max_loss of {limit:g}."
        judgement.add("agreement", loss <= limit, sentence, doubtful=accuracy["intervals"]["loss"][0] <= limit)
    for row in (row for row in accuracy["outputs"] if row["collapsed"] and row["channels"] > 1):
        one, numbers = len(row["collapsed"]) == 1, shortened([str(each) for each in row["collapsed"]], 5)
        sentence = (
            f"In '{row['name']}', {'channel' if one else 'channels'} {numbers} {'has' if one else 'have'} collapsed"
        )
        if limits["min_agreement"] <= MIN_AGREEMENT / 2:
            judgement.sentences.append(f"{sentence}, which so low a min_agreement allows.")
        else:
            judgement.add("channel", False, f"{sentence}.")
    return judgement


def _faint_outputs(accuracy: TensorAgreement, limits: Limits) -> Iterator[str]:
    for row in accuracy["outputs"]:
        if row["agreement"] < limits["min_agreement"] and 0 <= row["low"] <= row["high"] < _FAINT:
            yield (
                f"The float model's '{row['name']}' never exceeds {row['high']:.2g}. If it holds probabilities, the "
                "pictures show nothing that the model looks for. Use pictures that do, and check the model's `input`."
            )
