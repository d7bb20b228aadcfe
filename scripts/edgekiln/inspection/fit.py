"""Whether a model fits a DPU, and what would be changed in it."""

from dataclasses import asdict

from edgekiln.devices.vitis.dpu import STOCK, Dpu
from edgekiln.devices.vitis.library import library_can_decode
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.devices.vitis.speed import estimate
from edgekiln.errors import KilnError
from edgekiln.inspection.description import Description
from edgekiln.model.graph import Model
from edgekiln.quantize.activations.replace import replaceable
from edgekiln.records.speed import describe_speed


def add_fit(description: Description, model: Model, dpu: Dpu, board: str | None) -> None:
    """By the very preparation that a build makes, with one hard-swish for Mish and Swish."""
    facts = description.facts["dpu"] = {"name": dpu.name, "fingerprint": hex(dpu.fingerprint), "fits": False}
    try:
        prepared, rewrites = prepare(model, dpu, replace_mish="hard_swish")
    except KilnError as error:
        description.faults.append(str(error))
        return
    no_prototxt = library_can_decode(prepared.spec, dpu)
    facts |= {"fits": True, "operations": prepared.operations, "no_prototxt": no_prototxt}
    facts["rewrites"] = [asdict(rewrite) for rewrite in rewrites]
    changes = [rewrite.summary for rewrite in rewrites]
    board = board if board in STOCK else "kv260"
    speed = estimate(prepared, dpu, board)
    description.facts["speed"] = dict(speed)
    timing = [describe_speed(speed), *speed["caveats"]]
    if replaceable(prepared):
        changes.append("Mish and Swish will be refitted to hard-swish, which costs some accuracy.")
        leaky = description.facts["speed"]["leaky_dpu_fps"] = estimate(prepared, dpu, board, "leaky")["dpu_fps"]
        timing.append(
            f"`replace_activations: auto` may spend more time on accuracy, and `leaky` gives about {leaky:g} fps."
        )
    if no_prototxt:
        changes.append(f"The bundle will have no prototxt: {no_prototxt}")
    verdict = f"It fits {dpu}, with {prepared.operations:,} operations a picture."
    description.notes += ["\n  ".join([verdict, *changes]), "\n  ".join(timing)]
