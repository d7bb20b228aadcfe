"""Makes a float model ready for a DPU's quantizer, or says which layers stand in the way."""

from collections.abc import Callable
from dataclasses import replace

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.devices.vitis.library import Decoding, choose_decoding
from edgekiln.devices.vitis.rewrites.activations import move_activations
from edgekiln.devices.vitis.rewrites.averages import convolve_averages
from edgekiln.devices.vitis.rewrites.groups import ungroup
from edgekiln.devices.vitis.rewrites.heads import drop_head_sigmoids, separate_heads
from edgekiln.devices.vitis.rewrites.kernels import fill_kernels
from edgekiln.devices.vitis.rewrites.leaky import rebuild_activations
from edgekiln.devices.vitis.rewrites.pools import cascade_pools
from edgekiln.devices.vitis.rewrites.products import repeat_factors
from edgekiln.devices.vitis.rewrites.scale_x_y import fold_scale_x_y
from edgekiln.devices.vitis.rewrites.shuffles import fold_shuffles
from edgekiln.devices.vitis.rewrites.sigmoids import approximate_sigmoids
from edgekiln.devices.vitis.rewrites.ties import untie
from edgekiln.devices.vitis.rewrites.transposed import insert_zeros
from edgekiln.devices.vitis.support import check_kinds
from edgekiln.model.graph import Model
from edgekiln.model.passes.checked import run_pass
from edgekiln.model.passes.slices import remove_slices
from edgekiln.model.rewrite import Rewrite
from edgekiln.records.export import Substitute

# In this order: the first ones add depthwise copies, which the last ones adapt to DPUs that cannot run them.
_EXACT: tuple[tuple[str, str, Callable[[Model, DpuFit], Model]], ...] = (
    ("convolve_averages", "Average pools became depthwise convolutions, which are more exact.", convolve_averages),
    (
        "insert_zeros",
        "Transposed convolutions were given the dense form, and the padding, that AMD's compiler takes.",
        lambda model, _: insert_zeros(model),
    ),
    (
        "repeat_factors",
        "Maps of one channel that multiply several were repeated.",
        lambda model, _: repeat_factors(model),
    ),
    (
        "move_activations",
        "Activations that stood alone or followed a sum were moved into convolutions, where the DPU runs them.",
        lambda model, _: move_activations(model),
    ),
    (
        "separate_heads",
        "Each head was given a convolution of its own, since the DPU returns only what no other layer reads.",
        lambda model, _: separate_heads(model),
    ),
    (
        "drop_head_sigmoids",
        "The heads' sigmoid, which the DPU lacks, was moved to the decoder.",
        lambda model, _: drop_head_sigmoids(model),
    ),
    (
        "fold_shuffles",
        "Channel shuffles were folded into the weights of the convolutions after them.",
        lambda model, _: fold_shuffles(model),
    ),
    (
        "remove_slices",
        "Channel slices, which would run on the CPU, were moved into the weights of convolutions.",
        lambda model, _: remove_slices(model),
    ),
    (
        "untie",
        "Tensors that one layer reads twice, or that would tie a concat to the picture's fix position, were copied.",
        lambda model, _: untie(model),
    ),
    ("cascade_pools", "Pools that this DPU cannot run in one step became chains of pools.", cascade_pools),
    ("ungroup", "Grouped convolutions became ones that this DPU has.", ungroup),
    ("fill_kernels", "Kernels were filled out with zeros, for a dilation or padding that the DPU lacks.", fill_kernels),
    (
        "rebuild_activations",
        "Activations that this DPU lacks in that place, such as leaky after depthwise, were built from ones it has.",
        rebuild_activations,
    ),
)


def prepare(model: Model, dpu: Dpu, *, replace_mish: Substitute | None) -> tuple[Model, list[Rewrite]]:
    """A model that fits, and what was done to it. Its spec is the decoding that is left for the board.

    Mish and Swish stay for the quantizer to replace, and only on convolutions.
    """
    if model.tail:  # the rewrites and the fit check see only the nodes
        check_kinds(model)
    model, rewrites = rewrite_exactly(model, dpu, replace_mish=replace_mish)
    if "hard_swish" in dpu.conv.activations:
        summary = "Sigmoids in gates and outputs, which the DPU lacks, became means of four hard sigmoids."
        model, approximations = run_pass("approximate_sigmoids", summary, approximate_sigmoids, model, exact=False)
        rewrites += approximations
    if choose_decoding(model.spec, dpu) is Decoding.YOLOV3:
        model, approximations = _suit_library(model)
        rewrites += approximations
    DpuFit(dpu, replace_mish).check(model)
    return model, rewrites


def rewrite_exactly(model: Model, dpu: Dpu, *, replace_mish: Substitute | None) -> tuple[Model, list[Rewrite]]:
    """Only the rewrites that leave the detections as they are. The result may still not fit."""
    fit, rewrites = DpuFit(dpu, replace_mish), []
    for name, summary, rewrite in _EXACT:
        model, done = run_pass(name, summary, lambda each: rewrite(each, fit), model)  # noqa: B023
        rewrites += done
    return model, rewrites


def _suit_library(model: Model) -> tuple[Model, list[Rewrite]]:
    summary = "scale_x_y, which Vitis AI Library ignores, was approximated by a gain in the heads' weights."
    model, folded = run_pass("fold_scale_x_y", summary, fold_scale_x_y, model, exact=False)
    summary = "Overlapping boxes are suppressed by plain IoU, as in Vitis AI Library, and not by the cfg's nms_kind."
    model, plain = run_pass("plain_nms", summary, _with_plain_nms, model, exact=False)
    return model, folded + plain


def _with_plain_nms(model: Model) -> Model:
    return replace(model, spec=model.spec._replace(nms_kind="iou"))
