"""Holds a detector's measured accuracy against a target's limits."""

from edgekiln.records.verdict import AP_LOSS_FACTOR, Accuracy, Limits
from edgekiln.tasks.judgement import (
    ESTIMATE,
    Judgement,
    Loss,
    describe_interval,
    describe_pictures,
    is_largely_mismatched,
    judge_agreement,
    judge_classes,
    judge_estimate,
    judge_loss,
)

_USELESS_AP50 = 1.0


def judge(accuracy: Accuracy, limits: Limits) -> Judgement:
    """Apply every limit that the pictures allow. Where the labels cannot judge, agreement does."""
    judgement = Judgement()
    is_scorable = accuracy["labelled"] and accuracy["float"]["ap50"] > max(_USELESS_AP50, limits["max_loss"])
    if accuracy["constant"] and not is_scorable:
        same = f"The float model gives the same scores for all {accuracy['pictures']} pictures, so it finds nothing."
        judgement.add("float model", False, same)
        return judgement
    if is_scorable:
        judgement.judged_by = "labels"
        _judge_by_labels(judgement, accuracy, limits)
    elif accuracy["labelled"]:
        judgement.sentences.append(
            f"The float model itself has an AP50 of {accuracy['float']['ap50']:.2f}, which is too little for a "
            f"max_loss of {limits['max_loss']:g} to judge by."
        )
    if not is_scorable or is_largely_mismatched(accuracy):
        _judge_by_agreement(judgement, accuracy, limits)
    if "min_ap50" in limits:
        ap50, floor = accuracy["shipped"]["ap50"], limits["min_ap50"]
        shown = f"The shipped file's AP50 is {ap50:.2f} {describe_interval(accuracy['intervals']['ap50'])}"
        judgement.add(
            "floor", ap50 >= floor, f"{shown}, {'at least' if ap50 >= floor else 'under'} the min_ap50 of {floor:g}."
        )
    return judgement


def _judge_by_labels(judgement: Judgement, accuracy: Accuracy, limits: Limits) -> None:
    before, after, ends, pictures = accuracy["float"], accuracy["shipped"], accuracy["intervals"], accuracy["pictures"]
    judgement.sentences.append(
        f"AP50 {after['ap50']:.2f} against {before['ap50']:.2f} in float (AP50:95 {after['ap']:.2f} against "
        f"{before['ap']:.2f}) on {describe_pictures(accuracy)}."
    )
    loss = Loss("AP50", accuracy["loss"], ends["loss"], pictures, ESTIMATE, accuracy["estimated_loss"])
    judge_loss(judgement, loss, "max_loss", limits["max_loss"])
    weighted = "the loss with classes weighted by their objects"
    loss = Loss("AP50:95", accuracy["ap_loss"], ends["ap_loss"], pictures, weighted, accuracy["weighted_ap_loss"])
    judge_loss(judgement, loss, "max_ap_loss", limits.get("max_ap_loss", AP_LOSS_FACTOR * limits["max_loss"]))
    judge_classes(judgement, accuracy["collapsed"], "AP50", limits["max_loss"], "objects")


def _judge_by_agreement(judgement: Judgement, accuracy: Accuracy, limits: Limits) -> None:
    if accuracy["agreement"] is None:
        nothing = f"The float model finds nothing in the {describe_pictures(accuracy)}"
        judgement.add("float model", False, f"{nothing}, so the shipped file cannot be checked.")
        return
    judge_agreement(judgement, accuracy, limits, "" if accuracy["labelled"] else " without labels")
    judge_estimate(judgement, accuracy, limits, "AP50")
    judge_classes(judgement, accuracy["collapsed_in_agreement"], "agreement", 100 - limits["min_agreement"], "objects")
