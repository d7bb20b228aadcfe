"""What both DPU quantizers do with a model whose Mish or Swish is replaced."""

import logging
from pathlib import Path

from edgekiln.model.files import load_model, save_model
from edgekiln.model.graph import Model
from edgekiln.quantize.replace import Replacement, replaceable
from edgekiln.quantize.tuning.tune import Tuning, affordable_pictures
from edgekiln.steps.exports import REPLACED_MODEL, describe_export
from edgekiln.store.digest import sha256_file
from edgekiln.store.records import EXPORT

log = logging.getLogger(__name__)


def plan_tuning(prepared: Model, original: Path, pictures: int | None) -> Tuning | None:
    """`pictures` is None where the user has left it to us."""
    if not replaceable(prepared):
        if pictures:
            log.warning("The model has no Mish or Swish to replace, so it is not tuned. Remove the target's `tuning`.")
        return None
    count = affordable_pictures(prepared) if pictures is None else pictures
    if pictures is None and not count:
        log.info("This model is too large to be tuned in a few minutes. The target's `tuning` can ask for it.")
    return Tuning(load_model(original), count, asked=pictures is not None) if count else None


def keep_replacement(folder: Path, replacement: Replacement, earlier: Path) -> Path:
    """Say so, and save the float model, which the gate scores apart from INT8. Return the export.json to go on from."""
    log.warning("%s", replacement.rewrite.summary)
    save_model(replacement.model, folder / REPLACED_MODEL)
    digest = sha256_file(folder / REPLACED_MODEL)  # this puts the file in later steps' cache keys
    describe_export(folder, replacement.model, [replacement.rewrite], earlier=earlier, replaced=digest)
    return folder / EXPORT
