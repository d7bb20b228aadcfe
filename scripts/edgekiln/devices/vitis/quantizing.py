"""What both of a DPU's quantizers must know of the target, beyond the prepared model."""

import logging
import math
from functools import partial

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.devices.vitis.plan import PrepareDpu
from edgekiln.devices.vitis.smartcam import smartcam_fault
from edgekiln.devices.vitis.speed import cycles_allowed
from edgekiln.devices.vitis.timing import layer_cycles
from edgekiln.model.graph import Model
from edgekiln.quantize.activations.replace import replaceable
from edgekiln.quantize.activations.search import Budget
from edgekiln.records.export import DpuNotes
from edgekiln.records.spec import File

log = logging.getLogger(__name__)


def take_notes(model: Model, dpu: Dpu, job: PrepareDpu[File]) -> DpuNotes:
    notes = DpuNotes()
    if job.max_loss is not None and replaceable(model):
        notes["fingerprint"], notes["max_loss"] = dpu.fingerprint, job.max_loss
        if job.min_fps and job.board:
            notes["longest"] = cycles_allowed(job.board, job.min_fps)
    if job.smartcam and (fault := smartcam_fault(model, dpu)):
        log.warning("The bundle suits smartcam's DPU, but has no files for the smartcam application. %s", fault)
    elif job.smartcam:
        notes["smartcam"] = True
    return notes


def budget_of(notes: DpuNotes) -> Budget | None:
    """Return what `auto` may spend, where it has anything to do."""
    if "max_loss" not in notes:
        return None
    dpu = Dpu.from_fingerprint(notes["fingerprint"])

    def fits(model: Model) -> bool:
        return not any(fault for conv in model.convs for fault in DpuFit(dpu, None).oversize(conv))

    return Budget(notes["max_loss"], partial(layer_cycles, dpu=dpu), notes.get("longest", math.inf), fits)
