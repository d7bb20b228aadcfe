"""What both DPU quantizers do with a model whose Mish or Swish was replaced."""

import logging
from pathlib import Path

from edgekiln.model.files import save_model
from edgekiln.quantize.replace import Replacement
from edgekiln.steps.exports import REPLACED_MODEL, describe_export
from edgekiln.store.digest import sha256_file
from edgekiln.store.records import EXPORT

log = logging.getLogger(__name__)


def keep_replacement(folder: Path, replacement: Replacement, earlier: Path) -> Path:
    """Say so, and save the float model, which the gate scores apart from INT8. Return the export.json to go on from."""
    log.warning("%s", replacement.rewrite.summary)
    save_model(replacement.model, folder / REPLACED_MODEL)
    digest = sha256_file(folder / REPLACED_MODEL)  # this puts the file in later steps' cache keys
    describe_export(folder, replacement.model, [replacement.rewrite], earlier=earlier, replaced=digest)
    return folder / EXPORT
