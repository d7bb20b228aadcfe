"""Whether a model fits a DPU, and what would be changed in it."""

from dataclasses import asdict

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.library import library_can_decode
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.errors import KilnError
from edgekiln.inspection.description import Description
from edgekiln.model.activations import MISH, SWISH
from edgekiln.model.graph import Model


def add_fit(description: Description, model: Model, dpu: Dpu) -> None:
    """By the very preparation that a build makes, with its default for Mish."""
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
    if any(node.activation in (MISH, SWISH) for node in prepared.nodes):
        changes.append("Mish and Swish will be refitted to hard-swish, which costs some accuracy.")
    if no_prototxt:
        changes.append(f"The bundle will have no prototxt: {no_prototxt}")
    verdict = f"It fits {dpu}, with {prepared.operations:,} operations a picture."
    description.notes.append("\n  ".join([verdict, *changes]))
