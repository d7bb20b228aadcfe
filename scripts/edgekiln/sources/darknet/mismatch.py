"""Says why a weights file does not fit a cfg. Darknet itself would load it without a word."""

from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.runtime.tasks.detection.anchor import anchor_heads
from edgekiln.sources.darknet import heads
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.weights import WeightCounter, WeightFile


def check_size(file: WeightFile, needed: WeightCounter, outline: Model, sections: list[Section]) -> None:
    expected = file.header_size + 4 * needed.count
    if file.size != expected:
        raise KilnError(
            f"{file.name} has {file.size:,} bytes, but {sections[0].file} needs {expected:,}.\n"
            + _likely_reason(file, needed, outline, sections)
        )


def _likely_reason(file: WeightFile, needed: WeightCounter, outline: Model, sections: list[Section]) -> str:
    count, odd_bytes = divmod(file.size - file.header_size, 4)
    for width, precision in ((2, "half"), (8, "double")):
        if file.size - width * needed.count in (16, 20):
            return (
                f"The file holds its values in {precision} precision. Save them as float32: in PyTorch, call .float()."
            )
    if not odd_bytes:
        classes = _classes_that_fit(count - needed.count, outline)
        if classes:
            head = next(section for section in sections if section.kind in heads.KINDS)
            return (
                f"The file fits a model with {classes} {'class' if classes == 1 else 'classes'}; the cfg has "
                f"classes={len(outline.spec.labels)} (line {head.line_of('classes')}). "
                "Are they from the same training run?"
            )
        if count in needed.ends:
            return (
                f"The file ends after the layer at line {needed.ends[count].line}, like the pretrained part that a "
                "training starts from. Give the weights that the training wrote."
            )
    if count < needed.count:
        return "The file was cut off in a copy or a download, or it belongs to a smaller model."
    return "The file belongs to a larger model, or the cfg was edited after the training."


def _classes_that_fit(surplus: int, outline: Model) -> int | None:
    """Each class adds one filter an anchor to the convolution before each head."""
    per_class = 0
    for head in anchor_heads(outline.spec):
        conv = outline.by_name[head.output]
        if not isinstance(conv, Conv):
            return None
        per_class += len(head.anchors) * (conv.weight[0].size + 1)
    more, rest = divmod(surplus, per_class)
    classes = len(outline.spec.labels) + more
    return classes if rest == 0 and 0 < classes < 10_000 else None
