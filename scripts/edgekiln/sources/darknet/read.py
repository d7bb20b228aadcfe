"""A cfg, its weights and its names to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.sources.darknet.cfg import parse_cfg
from edgekiln.sources.darknet.mismatch import check_size
from edgekiln.sources.darknet.network import Masks, build_model
from edgekiln.sources.darknet.weights import WeightCounter, WeightFile
from edgekiln.sources.names import read_names


def read_model(
    cfg: Path,
    weights: Path,
    names: Path | None = None,
    *,
    size: Sequence[int] | None = None,
    masks: Masks | None = None,
    shown: Mapping[str, str] | None = None,
) -> Model:
    """Read a detector. `shown` gives the names by which messages call the `cfg`, `weights` and `names` files."""
    called = {"cfg": str(cfg), "weights": str(weights), "names": str(names), **(shown or {})}
    sections = parse_cfg(cfg, called["cfg"])
    needed = WeightCounter()
    outline = build_model(sections, needed, size, masks)
    file = WeightFile(weights, called["weights"], needed.count)
    check_size(file, needed, outline, sections)
    labels = outline.spec.labels
    if names:
        labels = read_names(names, called["names"], len(labels), f"the cfg has classes={len(labels)}")
    model = build_model(sections, file, size, masks)
    for conv in model.convs:
        if not (np.isfinite(conv.weight).all() and np.isfinite(conv.bias).all()):
            raise KilnError(f"{file.name} has values too large for float32 at {model.where(conv)}. It may be damaged.")
    return replace(model, spec=model.spec._replace(labels=labels))
