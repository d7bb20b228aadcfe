"""Makes a float model ready for a DPU's quantizer, or says which layers stand in the way."""

from collections.abc import Callable

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.fit import Fit, Replacement
from edgekiln.devices.vitis.rewrites.activations import move_activations
from edgekiln.devices.vitis.rewrites.groups import ungroup
from edgekiln.devices.vitis.rewrites.heads import drop_head_sigmoids, separate_heads
from edgekiln.devices.vitis.rewrites.kernels import fill_kernels
from edgekiln.devices.vitis.rewrites.leaky import rebuild_activations
from edgekiln.devices.vitis.rewrites.pools import cascade_pools
from edgekiln.devices.vitis.rewrites.scale_x_y import fold_scale_x_y
from edgekiln.devices.vitis.rewrites.ties import untie
from edgekiln.model.graph import Model
from edgekiln.model.passes.slices import remove_slices
from edgekiln.model.rewrite import Rewrite
from edgekiln.runtime.spec import Spec

# In this order: the first ones add depthwise copies, which the last ones adapt to DPUs that cannot run them.
_EXACT: tuple[tuple[str, str, Callable[[Model, Fit], Model]], ...] = (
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


def prepare(model: Model, dpu: Dpu, *, replace_mish: Replacement | None) -> tuple[Model, list[Rewrite]]:
    """A model that fits, and what was done to it. Its spec is the decoding that is left for the board.

    Mish and Swish stay for the quantizer to replace, and only on convolutions.
    """
    model, rewrites = rewrite_exactly(model, dpu, replace_mish=replace_mish)
    if library_can_decode(model.spec) is None:
        model, approximations = _suit_library(model)
        rewrites += approximations
    Fit(dpu, replace_mish).check(model)
    return model, rewrites


def rewrite_exactly(model: Model, dpu: Dpu, *, replace_mish: Replacement | None) -> tuple[Model, list[Rewrite]]:
    """Only the rewrites that leave the detections as they are. The result may still not fit."""
    fit, rewrites = Fit(dpu, replace_mish), []
    for name, summary, rewrite in _EXACT:
        before, model = model, rewrite(model, fit)
        if model is not before:
            added = model.operations - before.operations
            rewrites.append(Rewrite(name, summary, _changed(before, model), added_operations=added))
    return model, rewrites


def library_can_decode(spec: Spec) -> str | None:
    """None if Vitis AI Library's YOLOv3 class can run this detector, and else the reason why not."""
    if other := next((head.kind for head in spec.heads if head.kind != "yolo"), None):
        return f"Vitis AI Library decodes only [yolo] heads, and this model has a {other} head."
    if any(head.new_coords or head.logistic for head in spec.heads):
        return "Vitis AI Library's YOLOv3 decoder cannot decode heads with new_coords=1 or a logistic convolution."
    if len({len(head.anchors) for head in spec.heads}) > 1:
        counts = ", ".join(str(len(head.anchors)) for head in spec.heads)
        return f"Vitis AI Library needs the same number of anchors in every head, and this model has {counts}."
    if spec.channels != 3:
        return "Vitis AI Library feeds a detector colour pictures, and this model takes grey ones."
    return None


def _suit_library(model: Model) -> tuple[Model, list[Rewrite]]:
    folded, rewrites = fold_scale_x_y(model), []
    if folded is not model:
        summary = "scale_x_y, which Vitis AI Library ignores, was approximated by a gain in the heads' weights."
        rewrites.append(Rewrite("fold_scale_x_y", summary, _changed(model, folded), exact=False))
    if folded.spec.nms_kind != "iou":
        summary = (
            "Overlapping boxes are suppressed by plain IoU, as in Vitis AI Library, and not by the cfg's nms_kind."
        )
        rewrites.append(Rewrite("plain_nms", summary, (), exact=False))
        folded = Model(folded.nodes, folded.spec._replace(nms_kind="iou"), folded.source)
    return folded, rewrites


def _changed(before: Model, after: Model) -> tuple[str, ...]:
    """The nodes that were replaced or removed. If nodes were only added, those."""
    replaced = tuple(node.name for node in before.nodes if after.by_name.get(node.name) is not node)
    return replaced or tuple(name for name in after.by_name if name not in before.by_name)
